// Draws a labelled cloud with WebGL. Drag to turn it, scroll to zoom.

const VERTEX_SHADER = `
  attribute vec3 position, colour;
  uniform mat3 turn;
  uniform vec2 zoom;
  uniform float size;
  varying vec3 shade;
  void main() {
    vec3 p = turn * position;
    gl_Position = vec4(p.xy * zoom, -p.z / 50.0, 1.0);
    gl_PointSize = size;
    shade = colour * clamp(0.85 + 0.25 * p.z, 0.5, 1.1);
  }`;
const FRAGMENT_SHADER = `
  precision mediump float;
  varying vec3 shade;
  void main() { gl_FragColor = vec4(shade, 1.0); }`;
// While it turns, only as much of a cloud is drawn as keeps up, even without a GPU.
const FEWEST_MOVING_POINTS = 5000, SLOW_FRAME_MS = 28, REST_MS = 400;

const cross = (a, b) => [0, 1, 2].map((i) => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
const mix = (a, b, angle) => a.map((value, i) => value * Math.cos(angle) + b[i] * Math.sin(angle));

/** The valid points of the server's PLY output, and the colour of each label. */
export function readLabelled(buffer) {
  const header = new TextDecoder("latin1").decode(buffer.slice(0, 65536));
  const total = Number(header.match(/\nelement vertex (\d+)/)[1]);
  const size = header.includes("\nproperty double x") ? 8 : 4;
  const body = new DataView(buffer, header.indexOf("\nend_header\n") + 12);
  const read = (size === 8 ? body.getFloat64 : body.getFloat32).bind(body);
  const points = new Float64Array(3 * total), colours = new Uint8Array(3 * total), palette = [];
  let count = 0;
  for (let row = 0; row < total; row++) {
    const at = row * (3 * size + 7), label = body.getInt32(at + 3 * size + 3, true);
    if (label < 0) continue;
    // An inside-out shuffle, so that any prefix is a fair sample.
    const place = 3 * Math.floor(Math.random() * (count + 1));
    for (let i = 0; i < 3; i++) {
      points[3 * count + i] = points[place + i];
      colours[3 * count + i] = colours[place + i];
      points[place + i] = read(at + i * size, true);
      colours[place + i] = body.getUint8(at + 3 * size + i);
    }
    palette[label] ??= `rgb(${colours.subarray(place, place + 3).join()})`;
    count++;
  }
  return { points: points.subarray(0, 3 * count), colours, palette };
}

/** Centred and scaled on the bulk of the points, so that outliers do not shrink the picture. */
function normalise(points) {
  const some = Array.from({ length: Math.min(2000, points.length / 3) }, (_, i) => points.subarray(3 * i, 3 * i + 3));
  const quantile = (values, q) => Float64Array.from(values).sort()[Math.floor(q * (values.length - 1))];
  const axes = [0, 1, 2].map((axis) => some.map((point) => point[axis]));
  const centre = axes.map((values) => (quantile(values, 0.03) + quantile(values, 0.97)) / 2);
  const radius = quantile(some.map((p) => Math.hypot(...centre.map((c, i) => p[i] - c))), 0.95) || 1;
  const scaled = new Float32Array(points.length);
  for (let i = 0; i < points.length; i++) scaled[i] = (points[i] - centre[i % 3]) / radius;
  return scaled;
}

export class Viewer {
  constructor(canvas) {
    this.canvas = canvas;
    this.gl = canvas.getContext("webgl", { antialias: false, preserveDrawingBuffer: true });
    this.count = 0;
    if (!this.gl) return;
    const gl = this.gl;
    this.program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
    this.buffers = { position: gl.createBuffer(), colour: gl.createBuffer() };

    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      this.yaw -= event.movementX / 150;
      this.pitch += event.movementY / 150;
      this.move();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom *= Math.exp(-event.deltaY / 600);
      this.move();
    };
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  /** `up` is an axis such as "z" or "-y". */
  show({ points, colours }, up) {
    const gl = this.gl;
    if (!gl) throw new Error("This browser has no WebGL, so the cloud cannot be drawn.");
    const arrays = { position: [normalise(points), gl.FLOAT], colour: [colours, gl.UNSIGNED_BYTE] };
    for (const [name, [array, type]] of Object.entries(arrays)) {
      const location = gl.getAttribLocation(this.program, name);
      gl.bindBuffer(gl.ARRAY_BUFFER, this.buffers[name]);
      gl.bufferData(gl.ARRAY_BUFFER, array, gl.STATIC_DRAW);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, 3, type, name === "colour", 0, 0);
    }
    this.up = [..."xyz"].map((axis) => (up.endsWith(axis) ? (up.startsWith("-") ? -1 : 1) : 0));
    this.right = up.endsWith("x") ? [0, 1, 0] : [1, 0, 0];
    Object.assign(this, { count: points.length / 3, moving: 60000, yaw: 0.5, pitch: 0.35, zoom: 0.75 });
    this.redraw();
  }

  clear() {
    this.count = 0;
    this.redraw();
  }

  move() {
    clearTimeout(this.resting);
    this.resting = setTimeout(() => {
      this.resting = null;
      this.redraw();
    }, REST_MS);
    this.redraw();
  }

  redraw() {
    const asked = performance.now();
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.resting) {
        const pace = performance.now() - asked > SLOW_FRAME_MS ? 0.7 : 1.03;
        this.moving = Math.min(Math.max(this.moving * pace, FEWEST_MOVING_POINTS), this.count);
      }
      if (this.gl) this.draw(this.resting ? Math.floor(this.moving) : this.count);
    });
  }

  draw(count) {
    const { gl, canvas } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    if (!count) return;
    const right = mix(this.right, cross(this.up, this.right), this.yaw);
    const up = mix(this.up, cross(this.up, right), this.pitch);
    const toward = cross(right, up);
    const scale = this.zoom * Math.min(width, height);
    const uniform = (name) => gl.getUniformLocation(this.program, name);
    gl.uniformMatrix3fv(uniform("turn"), false, [0, 1, 2].flatMap((i) => [right[i], up[i], toward[i]]));
    gl.uniform2f(uniform("zoom"), scale / width, scale / height);
    gl.uniform1f(uniform("size"), Math.min(Math.max(0.6 * scale / Math.sqrt(count), 1.5), 7 * devicePixelRatio));
    gl.drawArrays(gl.POINTS, 0, count);
  }
}
