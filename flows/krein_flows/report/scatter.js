// Draws `data` on a canvas that can be zoomed, moved and pointed at.
const byId = (name) => document.getElementById(name);
const [canvas, tip, rings] = ["scatter", "tip", "rings"].map(byId);
const menus = [byId("across"), byId("up")];
const pen = canvas.getContext("2d");
const MARGIN = 0.06, REACH = 10;
// Each object's place from 0 to 1 on either axis, and the part of that square which is in view.
let places, view, dragging = false;

function chooseAxes() {
  places = menus.map((menu, side) => {
    const { values, negative } = data.axes[menu.value];
    const low = Math.min(...values), width = Math.max(...values) - low;
    menu.className = negative ? "negative" : "";
    const shares = values.map((value) => (width ? (value - low) / width : 0.5));
    return side ? shares.map((share) => 1 - share) : shares;
  });
  view = { corner: [-MARGIN, -MARGIN], size: 1 + 2 * MARGIN };
  draw();
}

const edge = (side) => (side ? canvas.clientHeight : canvas.clientWidth);
const pixel = (side, at) => ((places[side][at] - view.corner[side]) / view.size) * edge(side);

function circle(at, radius) {
  pen.beginPath();
  pen.arc(pixel(0, at), pixel(1, at), radius, 0, 2 * Math.PI);
}

function draw() {
  [canvas.width, canvas.height] = [0, 1].map((side) => edge(side) * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  const radius = Math.min(5, Math.max(1.3, 90 / Math.sqrt(data.tips.length)) / Math.sqrt(view.size));
  data.entries.forEach((entry, at) => {
    pen.fillStyle = data.colours[entry];
    circle(at, radius);
    pen.fill();
  });
  for (const at of rings.checked ? data.prototypes : []) {
    circle(at, radius + 1.5);
    pen.stroke();
  }
}

function point(event) {
  let nearest = -1, least = REACH;
  data.tips.forEach((_, at) => {
    const gap = Math.hypot(pixel(0, at) - event.offsetX, pixel(1, at) - event.offsetY);
    if (gap <= least) [nearest, least] = [at, gap];
  });
  tip.hidden = nearest < 0;
  if (tip.hidden) return;
  tip.textContent = data.tips[nearest];
  tip.style.left = `${Math.min(event.offsetX + 12, edge(0) - tip.offsetWidth)}px`;
  tip.style.top = `${event.offsetY + 12}px`;
}

function shift(across, down, size) {
  view.corner = [across, down].map((by, side) => view.corner[side] + (by / edge(side)) * size);
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const size = Math.min(2, Math.max(1e-3, view.size * Math.exp(event.deltaY / 400)));
  shift(event.offsetX, event.offsetY, view.size - size);
  view.size = size;
  draw();
  point(event);
}, { passive: false });
canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  dragging = tip.hidden = true;
});
canvas.addEventListener("pointerup", () => (dragging = false));
canvas.addEventListener("pointerleave", () => (tip.hidden = true));
canvas.addEventListener("pointermove", (event) => {
  if (!dragging) return point(event);
  shift(-event.movementX, -event.movementY, view.size);
  draw();
});
menus.forEach((menu, side) => {
  data.axes.forEach((axis, at) => menu.add(new Option(axis.title, at)));
  menu.value = Math.min(side, data.axes.length - 1);
  menu.addEventListener("change", chooseAxes);
});
byId("reset").addEventListener("click", chooseAxes);
rings.addEventListener("change", draw);
addEventListener("resize", draw);
chooseAxes();
