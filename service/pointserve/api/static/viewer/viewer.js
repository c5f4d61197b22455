// A picture of a labelled cloud or mesh that can be turned, moved and picked from.
// It draws only after a change, and in each frame only as much as keeps up, even without a GPU.

import { boxEdges } from "./boxes.js";
import { Camera } from "./camera.js";
import { listen } from "./gestures.js";
import { Renderer } from "./renderer.js";
import { clamp } from "./vectors.js";

const PER_FRAME = { fewest: 30_000, first: 150_000, most: 20_000_000 }, SLOW_FRAME_MS = 40;
const PICK_PIXELS = 10, PIVOT_PIXELS = 80, FIT_POINTS = 2000;

export class Viewer {
  /** `pick` is told the label under a click, or null; `approach`, of a double click. */
  constructor(canvas, { pick, approach }) {
    Object.assign(this, { canvas, view: null, perFrame: PER_FRAME.first, frame: null });
    const gl = canvas.getContext("webgl2", { antialias: false, depth: false });
    this.works = Boolean(gl);
    if (!gl) return;
    this.renderer = new Renderer(gl);
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      this.renderer = new Renderer(gl);
      if (!this.view) return;
      this.show(this.view);
      this.paint(this.looks, this.style);
    });
    new ResizeObserver(() => this.redraw()).observe(canvas);
    listen(canvas, {
      turn: (x, y) => this.turn(x, y),
      pan: (x, y) => this.shift((camera) => camera.pan(x, y)),
      zoom: (factor, x, y) => this.shift((camera) => camera.zoomBy(factor, x, y)),
      pick: (x, y) => this.view && pick(this.hitNear(x, y, PICK_PIXELS)?.label ?? null),
      reset: () => this.reset(),
      approach,
    });
  }

  /** Follow with `stand` and `paint`. */
  show(view) {
    const boxes = boxEdges(view.answer.segments, (point) => inView(view, point));
    this.view = view;
    this.counts = { points: view.loose, faces: view.triangles.length / 3, edges: boxes.labels.length / 2 };
    this.renderer?.load({ cloud: view, boxes });
  }

  clear() {
    this.view = null;
    this.renderer?.load({});
    this.redraw();
  }

  stand(up) {
    this.camera = new Camera(up, inView(this.view, [0, 0, 0]));
    this.reset();
  }

  paint(looks, style) {
    Object.assign(this, { looks, style });
    this.renderer?.setLooks(looks);
    this.redraw();
  }

  reset() {
    this.shift((camera) => {
      const { answer, positions, loose } = this.view;
      const some = Array.from({ length: Math.min(loose, FIT_POINTS) }, (_, i) => positions.subarray(3 * i, 3 * i + 3));
      camera.reset();
      // A frame is often far deeper than it is wide, so its ball says little about its picture.
      if (answer.mode === "scene" && !this.counts.faces) camera.fit(some, this.canvas.clientWidth, this.canvas.clientHeight);
    });
    this.strayed = false;
  }

  approach(segments) {
    const filled = segments.filter((segment) => segment.points);
    if (!filled.length) return;
    const corner = (end) => [0, 1, 2].map((axis) => Math[end](...filled.map((segment) => segment[end][axis])));
    this.shift((camera) => camera.frame(inView(this.view, corner("min")), inView(this.view, corner("max"))));
    this.strayed = false;
  }

  shift(move) {
    if (!this.view) return;
    move(this.camera);
    this.strayed = true;
    this.redraw();
  }

  /** Once zoomed in, turn about what is in the middle of the screen, so that it stays there. */
  turn(x, y) {
    const pivot = this.view && this.strayed && this.camera.zoom > 1.5 && this.hitNear(0, 0, PIVOT_PIXELS);
    if (pivot) this.camera.pivotAt(pivot.nearness);
    this.shift((camera) => camera.turn(x, y));
    this.strayed = false;
  }

  hitNear(x, y, reach) {
    const { width, height } = this.canvas, half = Math.min(width, height) / 2;
    return this.renderer.hitNear(Math.round(width / 2 + x * half), Math.round(height / 2 + y * half), Math.round(reach * density()));
  }

  redraw() {
    if (!this.works) return;
    this.done = 0;
    this.canvas.ariaBusy = true;
    this.frame ??= requestAnimationFrame((now) => this.drawSlice(now));
  }

  /** The points and faces come shuffled, so that any slice is a fair sample. */
  drawSlice(now) {
    const { renderer, canvas, camera, done } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.ceil(side * density()) || 1);
    const { points = 0, faces = 0, edges = 0 } = this.view ? this.counts : {};
    const pixelsPerUnit = ((camera?.zoom ?? 1) * Math.min(width, height)) / 2;
    const pointSize = points ? clamp(this.view.spacing * pixelsPerUnit, 1.5 * density(), 9 * density()) : 1;
    const pass = { camera, pixelsPerUnit, pointSize, ...this.style };

    if (!done) renderer.begin(width, height);
    if (!done && edges && this.style.boxes) renderer.add("edges", 0, edges, pass);
    for (const [kind, total] of Object.entries({ points, faces })) {
      if (total > done) renderer.add(kind, done, Math.min(this.perFrame, total - done), pass);
    }
    renderer.present(pass);

    this.done += this.perFrame;
    const wasFull = this.done <= Math.max(points, faces);
    this.frame = requestAnimationFrame((next) => {
      const pace = next - now > SLOW_FRAME_MS ? 0.6 : wasFull ? 1.2 : 1;
      const finished = this.done >= Math.max(points, faces, 1);
      this.perFrame = Math.round(clamp(this.perFrame * pace, PER_FRAME.fewest, PER_FRAME.most));
      this.frame = null;
      canvas.ariaBusy = !finished;
      if (!finished) this.drawSlice(next);
    });
  }
}

const density = () => Math.min(devicePixelRatio, 2);
const inView = ({ centre, radius }, point) => point.map((value, axis) => (value - centre[axis]) / radius);
