export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const plus = (a, b, times = 1) => a.map((value, i) => value + times * b[i]);
export const unit = (a) => a.map((value) => value / Math.hypot(...a));
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** `a` turned toward `b`, which is at right angles to it. */
export const swing = (a, b, angle) => a.map((value, i) => value * Math.cos(angle) + b[i] * Math.sin(angle));

export function rotate(vector, [x, y, z, w]) {
  const twist = plus(cross([x, y, z], vector), vector, w);
  return plus(vector, cross([x, y, z], twist), 2);
}
