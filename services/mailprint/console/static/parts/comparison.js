// A lookup's picture beside the letters that it was compared with.

import { counted, machineName, recently, valueAsText } from "../core/format.js";
import { useKeys } from "../core/keys.js";
import { html, useLayoutEffect, useRef, useState } from "../core/ui.js";
import { Badge, Empty, Facts, LetterLink } from "./basics.js";
import { Legend } from "./chart.js";
import { Face, MARKS, ViewTools, tellingRegion, useInk, usePicture, useView } from "./face.js";
import { lettersOf } from "./verdict.js";
import { Weights } from "./weights.js";

const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

/** The names whose values are not the same for all of the maps. */
function differing(maps) {
  const names = new Set(maps.flatMap((map) => [...map.keys()]));
  return new Set([...names].filter((name) => new Set(maps.map((map) => valueAsText(map.get(name)))).size > 1));
}

const metadataOf = (letter) => new Map(Object.entries(letter.metadata));
const originOf = ({ tray, machine, captured_at }) =>
  new Map([["stored by", machineName(machine)], ["at", recently(captured_at)], ...(tray ? [["tray", tray]] : [])]);

/** A letter's facts, with those marked in which the letters beside it differ. */
function Differences({ letter, among, factsOf }) {
  const [facts, marked] = [factsOf(letter), differing(among.map(factsOf))];
  const names = new Set([...facts.keys(), ...marked]);
  return html`<${Facts} entries=${[...names].map((name) => [name, facts.get(name)])} marked=${marked} />`;
}

/** The guess of which way is up can be wrong for one picture alone. */
function useTurnedOver(guess) {
  const [isTurned, setTurned] = useState(false);
  const button = html`<button
    class="turn-over"
    tabindex="-1"
    title="Turn this one over"
    aria-label="Turn this one over"
    onClick=${() => setTurned(!isTurned)}
  >
    ⇅
  </button>`;
  return [Boolean(guess) !== isTurned, button];
}

function QueryFigure({ inspection: { picture, picture_scale, upside_down, answer }, evidence, view }) {
  const bytes = () => Uint8Array.from(atob(picture ?? ""), (char) => char.charCodeAt(0));
  const { data } = usePicture(async () => ({ content: new Blob([bytes()]) }), [answer.event_id], picture_scale);
  const [upsideDown, turnOver] = useTurnedOver(upside_down);
  const missing =
    answer.reason === "ingest_behind"
      ? "No picture is kept of a lookup that is to be asked again."
      : "The picture and the weights of this lookup are no longer kept.";
  return html`<figure class="query">
    <figcaption><strong>Lookup</strong>${data && turnOver}</figcaption>
    ${
      data &&
      html`<${Face}
        picture=${data}
        upsideDown=${upsideDown}
        view=${view}
        evidence=${evidence}
        side="query"
        closeUp=${tellingRegion(evidence)?.query}
        label="The lookup's ink"
      />`
    }
    ${!picture && html`<${Empty}>${missing}<//>`}
  </figure>`;
}

/** Of many identical letters only a few are measured. The others show the same place as the `model` among those. */
function closeUpOf(picture, letter, evidence, model) {
  const box = tellingRegion(evidence ?? model.evidence)?.stored;
  if (evidence || !box || letter?.upside_down === model.letter?.upside_down) return box;
  const [left, top, width, height] = box;
  return [picture.width - left - width, picture.height - top - height, width, height];
}

function Candidate({ entry: { id, tone, role }, number, letter, among, evidence, model, view, isChosen, onChoose }) {
  const { data, error } = useInk(id);
  const [upsideDown, turnOver] = useTurnedOver(letter?.upside_down);
  const figure = useRef();
  useLayoutEffect(() => void (isChosen && figure.current.focus()), [isChosen]);
  return html`<figure class="candidate" ref=${figure} tabindex="-1" aria-current=${isChosen} onClick=${onChoose}>
    <figcaption>
      <kbd>${number}</kbd><${Badge} tone=${tone}>${role}<//><${LetterLink} id=${id} />${data && turnOver}
    </figcaption>
    ${
      data &&
      html`<${Face}
        picture=${data}
        upsideDown=${upsideDown}
        view=${view}
        evidence=${evidence}
        side="stored"
        closeUp=${closeUpOf(data, letter, evidence, model)}
        label="The ink of ${id}"
      />`
    }
    ${error && html`<${Empty}>No picture: ${error.message}.<//>`}
    ${
      letter &&
      [metadataOf, originOf].map(
        (factsOf) => html`<${Differences} letter=${letter} among=${among} factsOf=${factsOf} />`,
      )
    }
  </figure>`;
}

/** `actions` is a function of the id that is chosen, if one is. */
export function Comparison({ inspection, actions }) {
  const view = useView();
  const [chosen, setChosen] = useState(null);
  const [showsOthers, setShowsOthers] = useState(false);
  const { main, others } = lettersOf(inspection);
  const shown = showsOthers ? [...main, ...others] : main;
  const among = shown.map(({ id }) => own(inspection.letters, id)).filter(Boolean);
  const weighed = chosen ?? shown[0]?.id;
  const evidenceOf = (id) => own(inspection.evidence, id);
  const model = { letter: own(inspection.letters, main[0]?.id), evidence: evidenceOf(main[0]?.id) };

  const choose = (place) => (shown[place] ? setChosen(shown[place].id) : false);
  const place = shown.findIndex(({ id }) => id === chosen);
  useKeys({
    ArrowRight: () => choose(place + 1),
    ArrowLeft: () => choose(Math.max(place - 1, 0)),
    ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((digit) => [digit, () => choose(digit - 1)])),
  });
  function toggleOthers() {
    setShowsOthers(!showsOthers);
    if (others.some(({ id }) => id === chosen)) setChosen(null);
  }

  return html`
    ${actions?.(chosen)}
    <div class="row spread">
      <${ViewTools} view=${view} />
      ${
        evidenceOf(weighed) &&
        html`<${Legend} series=${[...MARKS, ...(among.length > 1 ? [["marked", "values differ"]] : [])]} />`
      }
    </div>
    <div class="comparison ${shown.length > 1 ? "many" : ""}">
      <${QueryFigure} inspection=${inspection} evidence=${evidenceOf(weighed) ?? model.evidence} view=${view} />
      <div class="candidates">
        ${shown.map(
          (entry, n) =>
            html`<${Candidate}
              key=${entry.id}
              entry=${entry}
              number=${n + 1}
              letter=${own(inspection.letters, entry.id)}
              among=${among}
              evidence=${evidenceOf(entry.id)}
              model=${entry.isMain ? model : {}}
              view=${view}
              isChosen=${entry.id === chosen}
              onChoose=${() => setChosen(entry.id)}
            />`,
        )}
        ${!shown.length && html`<${Empty}>There is no stored letter to show beside it.<//>`}
      </div>
    </div>
    ${
      others.length > 0 &&
      html`<button class="more" onClick=${toggleOthers}>
        ${showsOthers ? "Hide" : "Show"} ${counted(others.length, "other letter")} that the matcher considered
      </button>`
    }
    ${
      weighed &&
      inspection.picture &&
      inspection.answer.status !== "ranked" &&
      html`<${Weights} id=${weighed} evidence=${evidenceOf(weighed)} />`
    }
  `;
}
