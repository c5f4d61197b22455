// Two passes. The first draws each pixel's colour, label and nearness, and the second shades them.

export const LOOKS_PER_ROW = 1024;

const PREAMBLE = `#version 300 es
  precision highp float;
  precision highp int;
  precision highp usampler2D;`;

export const SHAPES = [
  `${PREAMBLE}
  layout(location = 0) in vec3 position;
  layout(location = 1) in uint label;
  layout(location = 2) in vec3 ownColour;
  uniform sampler2D looks;
  uniform mat3 axes;
  uniform vec3 target;
  uniform vec2 zoom;
  uniform float pointSize;
  uniform bool ownColours;
  out vec4 colour;
  out vec3 place;
  flat out uint mark;
  void main() {
    // A look's alpha is 0 if hidden, a half if dimmed and 1 otherwise.
    vec4 look = texelFetch(looks, ivec2(label % ${LOOKS_PER_ROW}u, label / ${LOOKS_PER_ROW}u), 0);
    vec3 full = ownColours ? ownColour : look.rgb;
    colour = vec4(look.a < 0.75 ? 0.17 + 0.1 * full : full, ceil(look.a));
    place = position * axes;
    mark = label + 1u;
    vec3 seen = (position - target) * axes;
    gl_Position = vec4(seen.xy * zoom, clamp(-seen.z / 64.0, -0.999, 0.999), 1.0);
    gl_PointSize = pointSize;
  }`,
  `${PREAMBLE}
  in vec4 colour;
  in vec3 place;
  flat in uint mark;
  uniform bool faces, dots;
  layout(location = 0) out vec4 paint;
  layout(location = 1) out uvec2 hit;
  void main() {
    vec3 normal = cross(dFdx(place), dFdy(place));
    if (colour.a < 0.5 || (dots && length(gl_PointCoord - 0.5) > 0.55)) discard;
    float light = faces ? 0.55 + 0.5 * abs(dot(normalize(normal), vec3(-0.3, 0.6, 0.74))) : 1.0;
    paint = vec4(colour.rgb * light, 1.0);
    hit = uvec2(mark, floatBitsToUint(place.z));
  }`,
];

// Eye-dome lighting (Boucheny, 2009): points have no normals, so a pixel is darkened by those in front of it.
export const SHADING = [
  `${PREAMBLE}
  void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`,
  `${PREAMBLE}
  uniform sampler2D paints;
  uniform usampler2D hits;
  uniform float reach, pixelsPerUnit;
  out vec4 shaded;
  float rise(ivec2 to, float nearness) {
    uvec2 hit = texelFetch(hits, clamp(to, ivec2(0), textureSize(hits, 0) - 1), 0).xy;
    return hit.x == 0u ? 0.0 : clamp((uintBitsToFloat(hit.y) - nearness) * pixelsPerUnit / reach, 0.0, 5.0);
  }
  void main() {
    ivec2 at = ivec2(gl_FragCoord.xy), x = ivec2(reach, 0), y = x.yx;
    shaded = texelFetch(paints, at, 0);
    if (shaded.a == 0.0) return;
    float nearness = uintBitsToFloat(texelFetch(hits, at, 0).y);
    shaded.rgb /= 1.0 + 0.07 * (rise(at + x, nearness) + rise(at - x, nearness) + rise(at + y, nearness) + rise(at - y, nearness));
  }`,
];
