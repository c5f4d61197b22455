// All the WebGL. Shapes gather in an offscreen picture, so a large cloud can arrive over several frames.

import { LOOKS_PER_ROW, SHADING, SHAPES } from "./shaders.js";

const UNITS = { looks: 0, paints: 1, hits: 2, depths: 3 };

export class Renderer {
  constructor(gl) {
    Object.assign(this, { gl, buffers: [], textures: {}, frame: gl.createFramebuffer() });
    this.shapes = this.link(SHAPES);
    this.shading = this.link(SHADING);
    this.layouts = { cloud: gl.createVertexArray(), boxes: gl.createVertexArray() };
    gl.enable(gl.DEPTH_TEST);
  }

  link(sources) {
    const { gl } = this, program = gl.createProgram();
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((kind, i) => {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, sources[i]);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    return program;
  }

  /** Use `program` with these uniforms, each given as its setter's suffix and arguments. */
  use(program, uniforms) {
    const { gl } = this;
    gl.useProgram(program);
    for (const [name, [type, ...values]] of Object.entries(uniforms)) {
      gl[`uniform${type}`](gl.getUniformLocation(program, name), ...values);
    }
  }

  texture(name, format, width, height) {
    const { gl } = this;
    gl.deleteTexture(this.textures[name] ?? null);
    gl.activeTexture(gl.TEXTURE0 + UNITS[name]);
    gl.bindTexture(gl.TEXTURE_2D, (this.textures[name] = gl.createTexture()));
    gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
    return this.textures[name];
  }

  load(shapes) {
    const { gl } = this;
    const fill = (target, array) => {
      this.buffers.push(gl.createBuffer());
      gl.bindBuffer(target, this.buffers.at(-1));
      gl.bufferData(target, array, gl.STATIC_DRAW);
    };
    for (const buffer of this.buffers.splice(0)) gl.deleteBuffer(buffer);
    for (const [name, { positions, labels, colours, triangles }] of Object.entries(shapes)) {
      gl.bindVertexArray(this.layouts[name]);
      fill(gl.ARRAY_BUFFER, positions);
      gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
      fill(gl.ARRAY_BUFFER, labels);
      gl.vertexAttribIPointer(1, 1, gl.UNSIGNED_INT, 0, 0);
      fill(gl.ARRAY_BUFFER, colours?.length ? colours : new Uint8Array(positions.length));
      gl.vertexAttribPointer(2, 3, gl.UNSIGNED_BYTE, true, 0, 0);
      for (const location of [0, 1, 2]) gl.enableVertexAttribArray(location);
      if (triangles) fill(gl.ELEMENT_ARRAY_BUFFER, triangles);
    }
  }

  setLooks(looks) {
    const { gl } = this, rows = Math.ceil(looks.length / LOOKS_PER_ROW);
    const texels = new Uint8Array(4 * LOOKS_PER_ROW * rows);
    looks.forEach(({ colour, shown, dimmed }, label) => texels.set([...colour, shown * (dimmed ? 128 : 255)], 4 * label));
    this.texture("looks", gl.RGBA8, LOOKS_PER_ROW, rows);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, LOOKS_PER_ROW, rows, gl.RGBA, gl.UNSIGNED_BYTE, texels);
  }

  /** Start an empty picture of this size. */
  begin(width, height) {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.frame);
    if (this.width !== width || this.height !== height) {
      for (const sized of [this, gl.canvas]) Object.assign(sized, { width, height });
      const attach = (point, name, format) =>
        gl.framebufferTexture2D(gl.FRAMEBUFFER, point, gl.TEXTURE_2D, this.texture(name, format, width, height), 0);
      attach(gl.COLOR_ATTACHMENT0, "paints", gl.RGBA8);
      attach(gl.COLOR_ATTACHMENT1, "hits", gl.RG32UI);
      attach(gl.DEPTH_ATTACHMENT, "depths", gl.DEPTH_COMPONENT24);
      gl.drawBuffers([gl.COLOR_ATTACHMENT0, gl.COLOR_ATTACHMENT1]);
      gl.readBuffer(gl.COLOR_ATTACHMENT1);
      gl.viewport(0, 0, width, height);
    }
    gl.clearBufferfv(gl.COLOR, 0, [0, 0, 0, 0]);
    gl.clearBufferuiv(gl.COLOR, 1, [0, 0, 0, 0]);
    gl.clearBufferfv(gl.DEPTH, 0, [1]);
  }

  /** Add `count` of the `points`, `faces` or box `edges` to the picture, from the `first`. */
  add(kind, first, count, { camera, pixelsPerUnit, pointSize, ownColours }) {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.frame);
    gl.bindVertexArray(kind === "edges" ? this.layouts.boxes : this.layouts.cloud);
    this.use(this.shapes, {
      looks: ["1i", UNITS.looks],
      axes: ["Matrix3fv", false, camera.axes.flat()],
      target: ["3fv", camera.target],
      zoom: ["2f", (2 * pixelsPerUnit) / this.width, (2 * pixelsPerUnit) / this.height],
      pointSize: ["1f", pointSize],
      ownColours: ["1i", ownColours && kind !== "edges"],
      faces: ["1i", kind === "faces"],
      dots: ["1i", kind === "points" && pointSize > 3],
    });
    if (kind === "faces") gl.drawElements(gl.TRIANGLES, 3 * count, gl.UNSIGNED_INT, 12 * first);
    else if (kind === "edges") gl.drawArrays(gl.LINES, 2 * first, 2 * count);
    else gl.drawArrays(gl.POINTS, first, count);
  }

  present({ pixelsPerUnit, pointSize }) {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.bindVertexArray(null);
    this.use(this.shading, {
      paints: ["1i", UNITS.paints],
      hits: ["1i", UNITS.hits],
      reach: ["1f", Math.ceil(pointSize / 2)],
      pixelsPerUnit: ["1f", pixelsPerUnit],
    });
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  /** The label and nearness of what is drawn closest to a pixel, within `reach` pixels. */
  hitNear(x, y, reach) {
    const { gl } = this, side = 2 * reach + 1, hits = new Uint32Array(4 * side * side);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.frame);
    gl.readPixels(x - reach, y - reach, side, side, gl.RGBA_INTEGER, gl.UNSIGNED_INT, hits);
    const distance = (i) => Math.hypot((i % side) - reach, Math.floor(i / side) - reach);
    let best = null;
    for (let i = 0; i < side * side; i++) {
      if (hits[4 * i] && (best === null || distance(i) < distance(best))) best = i;
    }
    return best === null ? null : { label: hits[4 * best] - 1, nearness: new Float32Array(hits.buffer)[4 * best + 1] };
  }
}
