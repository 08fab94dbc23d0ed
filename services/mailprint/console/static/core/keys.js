// Keys that work anywhere on the page, except in a field. Escape leaves the field.

import { useLayoutEffect } from "./ui.js";

/** `actions` are by the key's name: "j", "Enter", "Shift+ArrowUp". One that returns false leaves the key alone. */
export function useKeys(actions) {
  useLayoutEffect(() => {
    function handle(event) {
      const field = event.target.closest("input, select");
      if (field && event.key === "Escape") field.blur();
      if (field || event.ctrlKey || event.metaKey || event.altKey) return;
      const name = event.key.length === 1 ? event.key.toLowerCase() : `${event.shiftKey ? "Shift+" : ""}${event.key}`;
      if (actions[name] && actions[name](event) !== false) event.preventDefault();
    }
    document.addEventListener("keydown", handle);
    return () => document.removeEventListener("keydown", handle);
  });
}
