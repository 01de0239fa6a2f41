// The divider between the original and the copy, and the 100% view.

const comparison = document.querySelector(".comparison");
const [wipe, pane, handle, slider, missing] = [".wipe", ".pane", ".handle", ".divider input", ".missing"].map(
  (selector) => comparison.querySelector(selector),
);
const [width, height] = [comparison.dataset.width, comparison.dataset.height].map(Number);
const chosen = (name) => comparison.querySelector(`[name="${name}"]:checked`).value;

// A large picture also comes in full-size square tiles, named LAYER-LEFT-TOP.
const tiles = comparison.dataset.pictures
  .split(" ")
  .map((name) => [name, ...name.split("-")])
  .filter((parts) => parts.length > 2)
  .map(([name, layer, left, top]) => ({ name, layer, left: Number(left), top: Number(top) }));
const tileSide = Math.min(...tiles.flatMap((tile) => [tile.left, tile.top]).filter(Boolean));
comparison.classList.toggle("tiled", tiles.length > 0);

function draw() {
  const isActual = chosen("zoom") === "actual";
  const cut = pane.scrollLeft + (pane.clientWidth * slider.value) / 100;
  wipe.style.setProperty("--at", `${slider.value}%`);
  wipe.style.setProperty("--cut", isActual ? `${cut}px` : `${slider.value}%`);
  wipe.style.setProperty("--pane", `${pane.clientWidth}px`);
  if (isActual) tiles.forEach(showIfNear);
}

// Only the tiles in or near the pane are loaded and drawn, since the whole can be hundreds of MB.
function showIfNear(tile) {
  const isNear = (start, scrolled, extent) =>
    start < (scrolled + extent) * devicePixelRatio + tileSide / 4 &&
    start + tileSide > scrolled * devicePixelRatio - tileSide / 4;
  const isWanted =
    (tile.layer === "difference") === (chosen("view") === "difference") &&
    isNear(tile.left, pane.scrollLeft, pane.clientWidth) &&
    isNear(tile.top, pane.scrollTop, pane.clientHeight);
  if (!isWanted) {
    tile.picture?.remove();
  } else if (!tile.picture?.isConnected) {
    tile.picture ??= pictureOf(tile);
    comparison.querySelector(`.tiles.${tile.layer}`).append(tile.picture);
  }
}

function pictureOf(tile) {
  const picture = Object.assign(new Image(), { alt: "", draggable: false });
  picture.src = comparison.querySelector(`img.${tile.layer}`).src.replace(/[a-z]+\/$/, `${tile.name}/`);
  picture.addEventListener("error", () => (missing.hidden = false));
  Object.assign(picture.style, {
    left: `${(100 * tile.left) / width}%`,
    top: `${(100 * tile.top) / height}%`,
    width: `${(100 * Math.min(tileSide, width - tile.left)) / width}%`,
    height: `${(100 * Math.min(tileSide, height - tile.top)) / height}%`,
  });
  return picture;
}

function measure() {
  wipe.style.setProperty("--width", `${width / devicePixelRatio}px`);
  wipe.style.setProperty("--height", `${height / devicePixelRatio}px`);
  draw();
}

function zoom() {
  const isActual = chosen("zoom") === "actual";
  comparison.classList.toggle("actual", isActual);
  pane.tabIndex = isActual ? 0 : -1;
  pane.scrollTo((pane.scrollWidth - pane.clientWidth) / 2, (pane.scrollHeight - pane.clientHeight) / 2);
  draw();
}

function onDrag(element, move) {
  element.addEventListener("pointerdown", (event) => element.setPointerCapture(event.pointerId));
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && move(event));
}

// Fingers and the arrow keys scroll the pane by themselves.
onDrag(pane.firstElementChild, (event) => {
  if (event.pointerType === "mouse") pane.scrollBy(-event.movementX, -event.movementY);
});
onDrag(handle, (event) => {
  slider.value = (100 * (event.clientX - pane.getBoundingClientRect().left)) / pane.clientWidth;
  draw();
});
comparison.addEventListener("input", (event) => (event.target.name === "zoom" ? zoom() : draw()));
pane.addEventListener("scroll", draw);
// Zooming the page changes the size of its pixels.
window.addEventListener("resize", measure);
new ResizeObserver(draw).observe(pane);
measure();
zoom();

// A reduced picture with no tiles has nothing to show at 100%.
const whole = comparison.querySelector("img.before");
await whole.decode().catch(() => (missing.hidden = false));
comparison.querySelector('[aria-label="Zoom"]').hidden = !tiles.length && whole.naturalWidth < width;
