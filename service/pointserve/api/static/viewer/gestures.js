// Mouse, touch and keyboard, as calls of turn, pan, zoom, pick, approach and reset.
// Places and distances are in the camera's screen units, with y up.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 1.25, "=": 1.25, "-": 0.8 };
const KEY_STEP = 0.08, TAP_PIXELS = 6;

export function listen(canvas, act) {
  const pointers = new Map();
  let tap = null;

  function place({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect(), half = Math.min(width, height) / 2;
    return [(clientX - left - width / 2) / half, (top + height / 2 - clientY) / half];
  }

  function grip() {
    const [a, b = a] = pointers.values();
    return { x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2, spread: Math.hypot(a[0] - b[0], a[1] - b[1]) };
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    tap = pointers.size === 1 && event.button === 0 ? event : null;
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    if (tap && Math.hypot(event.clientX - tap.clientX, event.clientY - tap.clientY) < TAP_PIXELS) return;
    tap = null;
    const before = grip();
    pointers.set(event.pointerId, place(event));
    const { x, y, spread } = grip();
    const pans = pointers.size > 1 || event.shiftKey || event.buttons > 1;
    (pans ? act.pan : act.turn)(x - before.x, y - before.y);
    if (spread && before.spread) act.zoom(spread / before.spread, x, y);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    if (tap && event.type === "pointerup") act.pick(...place(event));
    tap = null;
  };
  canvas.ondblclick = act.approach;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    // A trackpad's pinch arrives as a wheel with Ctrl held, in much smaller steps.
    act.zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500)), ...place(event));
  };
  canvas.onkeydown = (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) (event.shiftKey ? act.pan : act.turn)(...ARROWS[key].map((sign) => sign * KEY_STEP));
    else if (key in ZOOM_KEYS) act.zoom(ZOOM_KEYS[key]);
    else if (key === "0") act.reset();
    else if (key === "Enter") act.pick(0, 0);
    else return;
    event.preventDefault();
  };
}
