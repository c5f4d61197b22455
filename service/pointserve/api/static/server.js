// Requests to the service. XMLHttpRequest, because fetch cannot report an upload's progress.

import { $ } from "./dom.js";

/** A reply that is no answer. Its status is 0 if the connection failed. */
export class Refusal extends Error {
  constructor(status, detail = "") {
    super(detail);
    this.status = status;
  }
}

function send(path, { file, options = {}, signal, onProgress } = {}) {
  const query = new URLSearchParams(file ? { ...options, filename: file.name } : {});
  const request = Object.assign(new XMLHttpRequest(), { responseType: "blob" });
  request.open(file ? "POST" : "GET", `${path}?${query}`);
  // A header holds bytes, and the server compares them with its key's UTF-8.
  const key = String.fromCharCode(...new TextEncoder().encode($("key").value.trim()));
  if (key) request.setRequestHeader("X-API-Key", key);
  request.upload.onprogress = (event) => onProgress?.("Sending", event.loaded / event.total);
  request.upload.onload = () => onProgress?.("Working on", NaN);
  request.onprogress = (event) => onProgress?.("Receiving", event.loaded / event.total);
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => request.abort());
    request.onabort = () => reject(signal.reason);
    request.onerror = () => reject(new Refusal(0));
    request.onload = () => resolve(request);
    request.send(file);
  });
}

async function ask(path, what) {
  const request = await send(path, what);
  const headers = ["Content-Type", "Server-Timing"].map((name) => [name, request.getResponseHeader(name) ?? ""]);
  const reply = new Response(request.response, { headers });
  if (request.status === 200) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Refusal(request.status, problem.detail);
}

export const fetchSetup = async () => (await ask("page/setup")).json();

export const fetchExample = async (name, transfer) => new File([await (await ask(`examples/${name}`, transfer)).blob()], name);

export const fetchDownload = async (what) => (await ask("page/download", what)).blob();

/** The answer, the arrays to draw and the ready downloads: see api/drawing.py. */
export async function fetchView(what) {
  const reply = await ask("page/view", what);
  const parts = await reply.formData();
  const array = async (name, Type) => new Type(await parts.get(name).arrayBuffer());
  return {
    ...JSON.parse(parts.get("view")),
    positions: await array("positions", Float32Array),
    labels: await array("labels", Uint32Array),
    colours: await array("colours", Uint8Array),
    triangles: await array("triangles", Uint32Array),
    downloads: new Map(parts.getAll("download").map((file) => [file.name, file])),
    timing: reply.headers.get("Server-Timing"),
  };
}
