// Pictures of ink with the evidence drawn over them. Those of one page turn, zoom and move together.

import * as api from "../core/api.js";
import { useKeys } from "../core/keys.js";
import { useLoaded } from "../core/loading.js";
import { html, useEffect, useState } from "../core/ui.js";

const MOST_ZOOM = 8;
const CLOSE_UP_ASPECT = 3.2;
export const MARKS = [
  ["fits", "region fits"],
  ["changed", "region differs"],
  ["unseen", "region not seen"],
  ["spot", "ink differs"],
];

/** `load` gives a PNG file as `content`. Each of its pixels spans `scale` of those that the evidence counts in. */
export function usePicture(load, inputs, scale = 1) {
  const loaded = useLoaded(async (signal) => {
    const { content, upsideDown } = await load(signal);
    const { width, height } = await createImageBitmap(content);
    return { url: URL.createObjectURL(content), width: width * scale, height: height * scale, upsideDown };
  }, inputs);
  const url = loaded.data?.url;
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return loaded;
}

export const useInk = (pieceId) => usePicture((signal) => api.ink(pieceId, signal), [pieceId]);

/** `x` and `y` are how far the middle of the view is from the middle of the letter, as shares of its sides. */
export function useView() {
  const [view, setView] = useState({ turn: 0, zoom: 1, x: 0, y: 0 });
  function change(changes) {
    setView((before) => {
      const next = { ...before, ...changes(before) };
      const within = (offset) => Math.sign(offset) * Math.min(Math.abs(offset), (1 - 1 / next.zoom) / 2);
      return { ...next, x: within(next.x), y: within(next.y) };
    });
  }
  return {
    ...view,
    turnRight: () => change(({ turn, x, y }) => ({ turn: turn + 90, x: -y, y: x })),
    zoomBy: (factor) => change(({ zoom }) => ({ zoom: Math.min(Math.max(zoom * factor, 1), MOST_ZOOM) })),
    moveBy: (right, down) => change(({ x, y, zoom }) => ({ x: x + right / zoom, y: y + down / zoom })),
  };
}

export function ViewTools({ view }) {
  const [zoomIn, zoomOut] = [() => view.zoomBy(2), () => view.zoomBy(0.5)];
  useKeys({
    r: view.turnRight,
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    "Shift+ArrowLeft": () => view.moveBy(-0.25, 0),
    "Shift+ArrowRight": () => view.moveBy(0.25, 0),
    "Shift+ArrowUp": () => view.moveBy(0, -0.25),
    "Shift+ArrowDown": () => view.moveBy(0, 0.25),
  });
  return html`<div class="row small">
    <button onClick=${view.turnRight}>Turn <kbd>R</kbd></button>
    <button onClick=${zoomIn}>Zoom in <kbd>+</kbd></button>
    <button onClick=${zoomOut}>Zoom out <kbd>−</kbd></button>
    ${view.zoom > 1 && html`<span class="muted">${view.zoom}×: drag, or Shift and the arrows</span>`}
  </div>`;
}

function Mark({ box: [x, y, width, height], kind, margin = 0 }) {
  return html`<rect
    class=${kind}
    x=${x - margin}
    y=${y - margin}
    width=${width + 2 * margin}
    height=${height + 2 * margin}
    rx="8"
  />`;
}

/** The picture turned about its middle, which is the origin. `side` is "stored" or "query". */
const Drawing = ({ picture: { url, width, height }, angle, evidence, side }) =>
  html`<g transform="rotate(${angle}) translate(${-width / 2} ${-height / 2})">
    <image href=${url} width=${width} height=${height} />
    ${evidence?.regions.map((region) => html`<${Mark} box=${region[side]} kind=${region.state} margin=${8} />`)}
    ${evidence?.spots.map((spot) => html`<${Mark} box=${spot[side]} kind="spot" />`)}
  </g>`;

/** Where a box of the picture lies in the drawing: its middle and its size. */
function placed([left, top, width, height], picture, angle) {
  const middle = new DOMPoint(left + (width - picture.width) / 2, top + (height - picture.height) / 2);
  const { x, y } = new DOMMatrix().rotate(angle).transformPoint(middle);
  return angle % 180 ? { x, y, width: height, height: width } : { x, y, width, height };
}

const viewBoxAround = (x, y, width, height) => `${x - width / 2} ${y - height / 2} ${width} ${height}`;

/** The one that raised most doubt, or else the one with most of the letter's own print, or else the most central. */
export function tellingRegion(evidence) {
  const regions = evidence?.regions ?? [];
  const middle = (axis, boxes) =>
    (Math.min(...boxes.map((box) => box[axis])) + Math.max(...boxes.map((box) => box[axis] + box[axis + 2]))) / 2;
  const boxes = regions.map((region) => region.stored);
  const offCentre = (box) => Math.hypot(...[0, 1].map((axis) => middle(axis, [box]) / middle(axis, boxes) - 1));
  const telling = ({ state, weight, votes, stored }) =>
    (state === "fits" ? 0 : -1000 * (weight ?? -1)) + Math.log1p(votes ?? 0) - offCentre(stored);
  return regions.toSorted((one, other) => telling(other) - telling(one))[0];
}

/** The whole letter, and below it the box `closeUp`, if there is one. */
export function Face({ picture, upsideDown, view, evidence, side, closeUp, label }) {
  const angle = (view.turn + (upsideDown ? 180 : 0)) % 360;
  const drawing = html`<${Drawing} picture=${picture} angle=${angle} evidence=${evidence} side=${side} />`;
  const { width, height } = placed([0, 0, picture.width, picture.height], picture, angle);
  const whole = viewBoxAround(view.x * width, view.y * height, width / view.zoom, height / view.zoom);
  function drag({ buttons, movementX, movementY, currentTarget: frame }) {
    if (buttons) view.moveBy(-movementX / frame.clientWidth, -movementY / frame.clientHeight);
  }
  function number(region, n) {
    const box = placed(region[side], picture, angle);
    const size = width / view.zoom / 32;
    const [x, y] = [Math.max(box.x - box.width / 2 - 14, size - width / 2), box.y - box.height / 2 + size / 2];
    return html`<text class=${region.state} x=${x} y=${y} font-size=${size}>${n + 1}</text>`;
  }
  function enlarged() {
    const box = placed(closeUp, picture, angle);
    const shown = Math.max(box.width + 80, (box.height + 40) * CLOSE_UP_ASPECT);
    const viewBox = viewBoxAround(box.x, box.y, shown, shown / CLOSE_UP_ASPECT);
    return html`<svg class="face close-up" viewBox=${viewBox} role="img" aria-label="${label}, close up">
      ${drawing}
    </svg>`;
  }
  return html`
    <svg
      class="face whole ${view.zoom > 1 ? "zoomed" : ""}"
      viewBox=${whole}
      role="img"
      aria-label=${label}
      onPointerMove=${drag}
    >
      ${drawing}${evidence?.regions.map(number)}
    </svg>
    ${closeUp && enlarged()}
  `;
}
