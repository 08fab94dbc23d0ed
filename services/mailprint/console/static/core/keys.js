// Keys that work anywhere on the page, except while typing.

import { useLayoutEffect } from "./ui.js";

/** `actions` are by the key's name: "j", "Enter", "Shift+ArrowUp". One that returns false leaves the key alone. */
export function useKeys(actions) {
  useLayoutEffect(() => {
    function handle(event) {
      if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea")) return;
      const name = event.key.length === 1 ? event.key.toLowerCase() : `${event.shiftKey ? "Shift+" : ""}${event.key}`;
      if (actions[name] && actions[name](event) !== false) event.preventDefault();
    }
    document.addEventListener("keydown", handle);
    return () => document.removeEventListener("keydown", handle);
  });
}
