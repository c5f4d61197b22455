// The twelve edges of each segment's oriented box.

import { plus, rotate } from "./vectors.js";

// A corner's three bits say which end of each axis it is at, and an edge joins two that differ in one.
const BITS = [1, 2, 4];
const ENDS = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((corner) => BITS.flatMap((bit) => (corner & bit ? [] : [corner, corner | bit])));

/** `toView` takes a point from the file's coordinates to the picture's. */
export function boxEdges(segments, toView) {
  const positions = [], labels = [];
  segments.forEach(({ box, kind }, label) => {
    if (!box || kind !== "object") return;
    for (const corner of ENDS) {
      const offset = box.size.map((side, axis) => (corner & BITS[axis] ? side : -side) / 2);
      positions.push(...toView(plus(box.centre, rotate(offset, box.rotation))));
      labels.push(label);
    }
  });
  return { positions: new Float32Array(positions), labels: new Uint32Array(labels) };
}
