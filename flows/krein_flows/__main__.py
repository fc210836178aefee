from krein_flows.cli import main

main()
