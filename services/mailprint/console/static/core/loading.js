// Hooks for data that comes late, fails, or grows old.

import { useEffect, useRef, useState } from "./ui.js";

const GRACE_MS = 5000;

/**
 * What `load` gives, loaded anew whenever `inputs` change, and `everyMs` after each answer.
 * `load` gets a signal to give up by: a browser has only six connections, and the overview must always get one.
 * After a failure the last `data` stays, with the time `at` which it came. Data of other inputs is never given.
 */
export function useLoaded(load, inputs, everyMs = null) {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState({});
  const [reloads, setReloads] = useState(0);
  useEffect(() => {
    const unwanted = new AbortController();
    let timer;
    async function refresh() {
      const news = await load(unwanted.signal).then(
        (data) => ({ data, at: Date.now(), error: null }),
        (error) => ({ error }),
      );
      if (unwanted.signal.aborted) return;
      setState((before) => ({ ...(before.key === key && before), ...news, key }));
      if (everyMs) timer = setTimeout(refresh, everyMs);
    }
    refresh();
    return () => {
      unwanted.abort();
      clearTimeout(timer);
    };
  }, [key, reloads]);
  return { ...(state.key === key && state), everyMs, reload: () => setReloads((number) => number + 1) };
}

/** The same for a list that comes a page at a time. `data.more` is there if it can be made longer. */
export function usePages(loadPage, field, inputs, everyMs) {
  const wanted = useRef(1);
  useEffect(() => void (wanted.current = 1), [JSON.stringify(inputs)]);
  async function load(signal) {
    const rows = [];
    let after = null;
    for (let number = 0; number < wanted.current && (after || !number); number++) {
      const page = await loadPage(after, signal);
      rows.push(...page[field]);
      after = page.next;
    }
    return { rows, more: after && more };
  }
  function more() {
    wanted.current++;
    loaded.reload();
  }
  const loaded = useLoaded(load, inputs, everyMs);
  return loaded;
}

/** The time, once a second. */
export function useNow() {
  const [, tick] = useState();
  useEffect(() => {
    const timer = setInterval(() => tick({}), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

/** A request that hangs reports nothing, so this goes by the clock too. */
export const isStale = ({ error, at, everyMs }, now) => Boolean(error || (everyMs && now - at > everyMs + GRACE_MS));

/** Something that a person starts. It does not start again while it runs. */
export function useAction(act) {
  const [state, setState] = useState({});
  const isRunning = useRef(false);
  async function run(...values) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    try {
      setState({ result: await act(...values) });
    } catch (error) {
      setState({ error });
    }
    isRunning.current = false;
  }
  return { ...state, run };
}
