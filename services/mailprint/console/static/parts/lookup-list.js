// A list of lookups beside the one that is open. On a narrow screen, the open one takes the list's place.

import { machineName, recently } from "../core/format.js";
import { useKeys } from "../core/keys.js";
import { goInstead, link } from "../core/route.js";
import { html, useLayoutEffect, useRef, useState } from "../core/ui.js";
import { Badge } from "./basics.js";

export const isWide = () => matchMedia("(min-width: 1000px)").matches;

export function ListAndDetail({ list, detail, isOpen, back }) {
  return html`<div class="list-and-detail ${isOpen ? "is-open" : ""}">
    <div class="list card stack">${list}</div>
    <section class="detail card stack" aria-label="Lookup">
      <a class="back" href=${back}>← Back to the list</a>
      ${detail}
    </section>
  </div>`;
}

function moveFocus(event) {
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!next || event.shiftKey) return;
  event.preventDefault();
  next.focus();
}

/**
 * Each row has a `lookup_id`, `status`, `captured_at`, `machine` and `summary`. The list is one stop for Tab.
 * It takes no new rows while it is pointed at or has the keyboard, so that a click hits what was aimed at.
 */
export function LookupList({ rows: latest, route, omitted }) {
  const [isPointedAt, setPointedAt] = useState(false);
  const [hasKeyboard, setHasKeyboard] = useState(false);
  const isPaused = isPointedAt || hasKeyboard;
  const [held, list] = [useRef(latest), useRef()];
  if (!isPaused) held.current = latest;
  const rows = held.current.filter((row) => !omitted?.has(row.lookup_id));
  const known = new Set(held.current.map((row) => row.lookup_id));
  const waiting = latest.filter((row) => !known.has(row.lookup_id)).length;

  const place = rows.findIndex((row) => row.lookup_id === route.lookup);
  const open = (row) => row && goInstead({ ...route, lookup: row.lookup_id });
  useKeys({ j: () => open(rows[place + 1]), k: () => open(rows[Math.max(place - 1, 0)]) });
  useLayoutEffect(() => {
    list.current.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [route.lookup]);

  return html`
    <p class="list-state muted">
      ${
        isPaused
          ? html`<${Badge} tone="warning">Paused while you choose${waiting > 0 && `: ${waiting} new`}<//>`
          : html`Newest first. <kbd>J</kbd> next, <kbd>K</kbd> previous`
      }
    </p>
    <div
      class="lookups"
      ref=${list}
      onKeyDown=${moveFocus}
      onPointerEnter=${({ pointerType }) => setPointedAt(pointerType === "mouse")}
      onPointerLeave=${() => setPointedAt(false)}
      onFocusIn=${({ target }) => setHasKeyboard(target.matches(":focus-visible"))}
      onFocusOut=${() => setHasKeyboard(false)}
    >
      ${rows.map(
        (row, n) =>
          html`<a
            key=${row.lookup_id}
            href=${link({ ...route, lookup: row.lookup_id })}
            aria-current=${n === place}
            tabindex=${n === Math.max(place, 0) ? 0 : -1}
          >
            <span class="id">${row.summary}</span><${Badge} tone=${row.status} />
            <span class="muted">${machineName(row.machine)}</span>
            <time class="muted">${recently(row.captured_at)}</time>
          </a>`,
      )}
    </div>
  `;
}
