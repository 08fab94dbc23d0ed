"use strict";
// The review of a pilot: one pair at a time, judged by keyboard and saved as a manifest in JSON lines.

const review = document.querySelector("#review");
const pairs = [...review.querySelectorAll(".letter")].map((letter) => ({ letter, question: letter.parentElement }));
const storageKey = `mailprint-review-${review.dataset.digest}`;
const IN_WORDS = { same: "the same letter", other: "another letter" };

const verdicts = remembered();
let place = Math.max(pairs.findIndex((_, index) => !verdicts[index]), 0);

// A browser may deny a file its storage. The review then works, but does not outlast a reload.
function remembered() {
  try {
    return JSON.parse(localStorage.getItem(storageKey)) ?? {};
  } catch {
    return {};
  }
}

function remember() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(verdicts));
  } catch {}
}

// A lookup counts only once each of its letters is judged, or one of two twins would pass for the only answer.
function judgedLookups() {
  const judged = pairs.map((pair, index) => ({ ...pair, verdict: verdicts[index] }));
  return [...Map.groupBy(judged, (pair) => pair.question)]
    .filter(([, own]) => own.every((pair) => pair.verdict))
    .map(([question, own]) => ({
      status: question.dataset.status,
      second: JSON.parse(question.dataset.name),
      first: own.filter((pair) => pair.verdict === "same").map((pair) => JSON.parse(pair.letter.dataset.name)),
    }));
}

function show(notice = "") {
  const { letter, question } = pairs[place];
  for (const each of review.querySelectorAll(".question, .letter")) each.hidden = each !== letter && each !== question;
  const verdict = verdicts[place];
  const said = verdict ? `You said: ${IN_WORDS[verdict]}. Mailprint said: ${question.dataset.status}.` : "Is it the same letter?";
  review.dataset.verdict = verdict ?? "";
  document.querySelector("#place").textContent = `Pair ${place + 1} of ${pairs.length}. ${said} ${notice}`.trim();
  const lookups = judgedLookups();
  const matches = lookups.filter((lookup) => lookup.status === "match");
  const wrong = matches.filter((lookup) => !lookup.first.length);
  document.querySelector("#tally").textContent =
    `Lookups judged: ${lookups.length}. Matches among them: ${matches.length}, of which you rejected ${wrong.length}.`;
}

function go(step) {
  place = Math.min(Math.max(place + step, 0), pairs.length - 1);
  show();
}

function judge(verdict) {
  verdicts[place] = verdict;
  remember();
  if (place < pairs.length - 1) go(1);
  else show("That was the last pair: press S to save.");
}

function save() {
  const lines = judgedLookups().map(({ second, first }) => `${JSON.stringify({ second, first })}\n`);
  if (!lines.length) return show("There is nothing to save yet.");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  link.download = review.dataset.file;
  link.click();
  show(`Saved as ${link.download}.`);
}

const ACTIONS = new Map([
  ["y", () => judge("same")],
  ["n", () => judge("other")],
  ["u", () => judge(undefined)],
  ["arrowleft", () => go(-1)],
  ["arrowright", () => go(1)],
  ["t", () => pairs[place].question.classList.toggle("turned")],
  ["z", () => review.classList.toggle("zoomed")],
  ["s", save],
]);

review.addEventListener("click", (event) => ACTIONS.get(event.target.closest("button")?.dataset.key)?.());

document.addEventListener("keydown", (event) => {
  const action = ACTIONS.get(event.key.toLowerCase());
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // Nobody may judge a pair unseen: by a key held down, or while reading another part of the page.
  const { top, bottom } = review.getBoundingClientRect();
  if (top > innerHeight / 2 || bottom < innerHeight / 2) review.scrollIntoView();
  else if (!event.repeat) action();
});

show();
