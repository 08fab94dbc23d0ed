// One lookup: its decision, its evidence, and a person's correction of it.

import * as api from "../core/api.js";
import { moment } from "../core/format.js";
import { useKeys } from "../core/keys.js";
import { useAction, useLoaded } from "../core/loading.js";
import { html, useLayoutEffect, useRef, useState } from "../core/ui.js";
import { Badge, Failed, LetterLink, Loaded, MachineLink, submitted } from "./basics.js";
import { Comparison } from "./comparison.js";
import { inASentence } from "./verdict.js";

export function Decision({ answer, children: source }) {
  const heading = useRef();
  useLayoutEffect(() => {
    // The keyboard goes on from here, unless it is in a field.
    if (!document.activeElement.matches("input:not([type=file]), select"))
      heading.current.focus({ preventScroll: true });
  }, []);
  return html`<div>
    <div class="heading">
      <${Badge} tone=${answer.status} />
      <h2 ref=${heading} tabindex="-1">${inASentence(answer)}</h2>
    </div>
    <p class="muted">${source}</p>
  </div>`;
}

export const Outcome = ({ correction: { piece_id } }) =>
  piece_id ? html`it is <${LetterLink} id=${piece_id} />` : "it is none of the stored letters";

function Resolve({ lookupId, chosen, me, hasKeys, onResolved }) {
  const action = useAction(async (pieceId) => onResolved(await api.correct(lookupId, pieceId, me.name)));
  const [isOpen, setOpen] = useState(hasKeys);
  const [assign, reject] = [() => action.run(chosen), () => action.run(undefined)];
  const once = (act) => (event) => (event.repeat ? undefined : void act()); // a held key must not resolve the next too
  const onEnter = (event) => (chosen && !event.target.closest("a, button") ? once(assign)(event) : false);
  useKeys(hasKeys ? { Enter: onEnter, n: once(reject) } : {});
  if (!isOpen) return html`<div><button onClick=${() => setOpen(true)}>Correct this answer</button></div>`;
  const key = (name) => hasKeys && html` <kbd>${name}</kbd>`;
  return html`<div class="resolve row" aria-busy=${Boolean(action.busy)}>
    <button class="primary" disabled=${!chosen} onClick=${assign}>
      ${
        chosen
          ? html`It is <span class="id">${chosen}</span>${key("Enter")}`
          : html`Choose a letter <kbd>←</kbd> <kbd>→</kbd>`
      }
    </button>
    <button onClick=${reject}>It is no stored letter${key("N")}</button>
    <form class="row" onSubmit=${submitted((form) => action.run(form.get("id")))}>
      <input name="id" placeholder="Id of another letter" aria-label="Id of another letter" maxlength="128" required />
      <button>Assign</button>
    </form>
    ${action.busy && html`<span class="muted">Saving…</span>`}
    <${Failed} what="Could not record that" error=${action.error} />
  </div>`;
}

/** Give it the lookup's id as its key. With `onResolved` it is a case at the desk, where single keys resolve it. */
export function RecordedLookup({ id, me, onResolved }) {
  const loaded = useLoaded((signal) => api.inspect(id, signal), [id]);
  function show(inspection) {
    const { answer, correction } = inspection;
    const resolve = (chosen) =>
      html`<${Resolve}
        lookupId=${id}
        chosen=${chosen}
        me=${me}
        hasKeys=${Boolean(onResolved)}
        onResolved=${onResolved ?? loaded.reload}
      />`;
    const canBeCorrected = answer.reason !== "ingest_behind" && answer.status !== "ranked";
    return html`
      <${Decision} answer=${answer}>
        <${MachineLink} name=${answer.machine} /> · ${moment(answer.captured_at)} · <span class="id">${id}</span>
      <//>
      ${
        correction &&
        html`<p class="notice ranked">
          ${correction.by ?? "Someone"} said on ${moment(correction.at)} that <${Outcome} correction=${correction} />.
        </p>`
      }
      <${Comparison} inspection=${inspection} actions=${canBeCorrected ? resolve : null} />
    `;
  }
  return html`<${Loaded} state=${loaded} what="the lookup ${id}" show=${show} />`;
}
