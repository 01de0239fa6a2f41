// The divider between two aligned pictures, and the 100% view.

const comparison = document.querySelector(".comparison");
const [wipe, pane, handle, slider, missing] = [".wipe", ".pane", ".handle", ".divider input", ".missing"].map(
  (selector) => comparison.querySelector(selector),
);
const [width, height] = [comparison.dataset.width, comparison.dataset.height].map(Number);
const chosen = (name) => comparison.querySelector(`[name="${name}"]:checked`)?.value;
// Pixels of the screen for each of the picture's, or 0 if it is fitted.
const magnification = () => Number(chosen("zoom"));
// Pixels of the picture for each of the page's.
const density = () => devicePixelRatio / (magnification() || 1);

// A large picture also comes in full-size square tiles, named LAYER-LEFT-TOP.
const tiles = comparison.dataset.pictures
  .split(" ")
  .map((name) => [name, ...name.split("-")])
  .filter((parts) => parts.length > 2)
  .map(([name, layer, left, top]) => ({ name, layer, left: Number(left), top: Number(top) }));
const tileSide = Math.min(...tiles.flatMap((tile) => [tile.left, tile.top]).filter(Boolean));
comparison.classList.toggle("tiled", tiles.length > 0);

function draw() {
  const isActual = magnification() > 0;
  const cut = pane.scrollLeft + (pane.clientWidth * slider.value) / 100;
  wipe.style.setProperty("--at", `${slider.value}%`);
  wipe.style.setProperty("--cut", isActual ? `${cut}px` : `${slider.value}%`);
  wipe.style.setProperty("--pane", `${pane.clientWidth}px`);
  if (isActual) tiles.forEach(showIfNear);
}

// Only the tiles in or near the pane are loaded and drawn, since the whole can be hundreds of MB.
function showIfNear(tile) {
  const isNear = (start, scrolled, extent) =>
    start < (scrolled + extent) * density() + tileSide / 4 &&
    start + tileSide > scrolled * density() - tileSide / 4;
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
  wipe.style.setProperty("--width", `${width / density()}px`);
  wipe.style.setProperty("--height", `${height / density()}px`);
  draw();
}

/** Centres the pane on a place, in shares of the picture. By default, on the one that is there now. */
function zoom(
  x = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth,
  y = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight,
) {
  const isActual = magnification() > 0;
  comparison.classList.toggle("actual", isActual);
  pane.tabIndex = isActual ? 0 : -1;
  measure();
  pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
  draw();
}

// The changed area that was last chosen, in shares of the picture.
let area = null;

function showArea() {
  zoom(area.x + area.width / 2, area.y + area.height / 2);
  // The divider goes to its left, so that the change is seen whole and can be wiped away.
  const left = area.x * pane.scrollWidth - pane.scrollLeft - handle.clientWidth / 2;
  slider.value = Math.floor((100 * left) / pane.clientWidth);
  draw();
}

function isAreaInView() {
  const x = (area.x + area.width / 2) * pane.scrollWidth - pane.scrollLeft;
  const y = (area.y + area.height / 2) * pane.scrollHeight - pane.scrollTop;
  return x > 0 && x < pane.clientWidth && y > 0 && y < pane.clientHeight;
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
comparison.addEventListener("input", (event) => {
  if (event.target.name !== "zoom") draw();
  else if (area && isAreaInView()) showArea();
  else zoom();
});
const outlines = comparison.querySelectorAll("polygon.changed");
comparison.querySelectorAll("[data-area]").forEach((button, number) => {
  button.addEventListener("click", () => {
    // A hidden outline has no box of its own.
    const [[x, y], , [right, bottom]] = [...outlines[number].points].map((point) => [point.x, point.y]);
    area = { x, y, width: right - x, height: bottom - y };
    if (!magnification()) comparison.querySelector('[name="zoom"][value="1"]').checked = true;
    showArea();
    pane.scrollIntoView({ block: "nearest" });
  });
});
pane.addEventListener("scroll", draw);
// Zooming the page changes the size of its pixels.
window.addEventListener("resize", measure);
new ResizeObserver(draw).observe(pane);
zoom(0.5, 0.5);

// A reduced picture with no tiles has nothing to show at 100%.
const whole = comparison.querySelector("img.before");
await whole.decode().catch(() => (missing.hidden = false));
comparison.querySelector('[aria-label="Zoom"]').hidden = !tiles.length && whole.naturalWidth < width;
