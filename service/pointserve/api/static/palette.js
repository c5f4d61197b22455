// A class keeps its colour from one file to the next. Surfaces are muted, so that objects stand out.

const fromHex = (list) => list.split(" ").map((hex) => hex.match(/../g).map((pair) => parseInt(pair, 16)));

const VIVID = fromHex("4a9ff5 ff8a2b 35d07f f0e442 ff4d6d b57bff 2fe0e0 ff9ee2 b4f03c ffffff c2571a 4a55e8");
const MUTED = fromHex("8593a8 d2b48c 9a6f8f 5f9a5a 56a0a0 a5644e");
const OTHER = [84, 88, 96];

/** Past the list's end, its hues come round again, darker and then paler. */
function nth(colours, index) {
  const round = Math.floor(index / colours.length) % 4;
  const [gain, lift] = [[1, 0], [0.6, 0], [0.45, 130], [0.4, 60]][round];
  return colours[index % colours.length].map((channel) => Math.round(gain * channel + lift));
}

/** For objects that are to be told apart from one another. */
export const objectColour = (index) => nth(VIVID, index % (2 * VIVID.length));

/** The segments by class, each class with a colour that no other has. */
export function classesOf(segments) {
  const classes = new Map(), taken = new Set();
  segments.forEach(({ name, kind, class_id, points }, label) => {
    if (!points && kind !== "part") return;
    const key = `${kind} ${name}`, colours = kind === "surface" ? MUTED : VIVID;
    if (!classes.has(key)) {
      let index = kind === "part" ? label : (class_id ?? 0);
      while (taken.has(`${kind} ${index}`)) index++;
      taken.add(`${kind} ${index}`);
      classes.set(key, { name, kind, colour: kind === "other" ? OTHER : nth(colours, index), labels: [] });
    }
    classes.get(key).labels.push(label);
  });
  return [...classes.values()];
}
