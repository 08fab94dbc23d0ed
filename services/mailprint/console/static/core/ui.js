// Preact, with templates that need no build step. Values only ever become text, never markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

const build = htm.bind(h);
const unwrapped = new WeakMap();

/** A line break counts as a space, as in HTML. By itself htm drops it, and runs words together. */
export function html(strings, ...values) {
  if (!unwrapped.has(strings))
    unwrapped.set(
      strings,
      strings.map((text) => text.replace(/\s*\n\s*/g, " ")),
    );
  return build(unwrapped.get(strings), ...values);
}

export { render } from "../vendor/preact.js";
export { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
