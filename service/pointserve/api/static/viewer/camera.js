// An orthographic camera that circles a target and keeps the horizon level.
// The cloud's bulk fills the unit sphere, and the screen's shorter side runs from -1 to 1.

import { clamp, cross, dot, plus, swing, unit } from "./vectors.js";

const ZOOMS = { least: 0.1, first: 0.88, most: 400 };

export class Camera {
  /** `sensor` is where the file's origin lies. */
  constructor(up, sensor) {
    const level = (vector) => plus(vector, up, -dot(vector, up));
    const distance = Math.hypot(...level(sensor));
    // A camera's frame is best known from where it was taken. Map coordinates start too far away to be one.
    const seenFromSensor = distance > 0.7 && distance < 50;
    this.front = unit(level(seenFromSensor ? sensor : Math.abs(up[2]) > 0.7 ? [0, -1, 0] : [0, 0, 1]));
    Object.assign(this, { up, firstYaw: seenFromSensor ? 0 : 0.6 });
    this.reset();
  }

  reset() {
    Object.assign(this, { target: [0, 0, 0], yaw: this.firstYaw, pitch: 0.45, zoom: ZOOMS.first });
  }

  /** The directions to the screen's right, to its top and out of it. */
  get axes() {
    const level = swing(this.front, cross(this.up, this.front), this.yaw);
    const right = cross(this.up, level), out = swing(level, this.up, this.pitch);
    return [right, cross(out, right), out];
  }

  turn(x, y) {
    this.yaw -= 2 * x;
    this.pitch = clamp(this.pitch - 2 * y, -Math.PI / 2, Math.PI / 2);
  }

  pan(x, y) {
    const [right, top] = this.axes;
    this.target = plus(plus(this.target, right, -x / this.zoom), top, -y / this.zoom);
  }

  /** What lies at (x, y) on the screen stays there. */
  zoomBy(factor, x = 0, y = 0) {
    this.pan(-x, -y);
    this.zoom = clamp(this.zoom * factor, ZOOMS.least, ZOOMS.most);
    this.pan(x, y);
  }

  /** Slide the target along the line of sight, which changes only what a turn circles. */
  pivotAt(nearness) {
    const out = this.axes[2];
    this.target = plus(this.target, out, nearness - dot(this.target, out));
  }

  /** Fill a screen of this shape with all but the outermost of `points`. */
  fit(points, width, height) {
    const [right, top] = this.axes;
    const zooms = [[right, width], [top, height]].map(([axis, side]) => {
      const places = Float64Array.from(points, (point) => dot(point, axis)).sort();
      const [low, high] = [0.03, 0.97].map((share) => places[Math.floor(share * places.length)]);
      this.target = plus(this.target, axis, (low + high) / 2);
      return (1.45 * side) / Math.min(width, height) / (high - low);
    });
    this.zoom = clamp(Math.min(...zooms), ZOOMS.least, ZOOMS.most);
  }

  frame(low, high) {
    this.target = low.map((value, i) => (value + high[i]) / 2);
    this.zoom = clamp(1.5 / Math.hypot(...plus(high, low, -1)), ZOOMS.least, ZOOMS.most);
  }
}
