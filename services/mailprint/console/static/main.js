// Wires the page: signing in, refreshing, the address's fragment, and the drop zone.

import * as api from "./api.js";
import { letterView, lookupView } from "./detail.js";
import { $, empty, html, link } from "./dom.js";
import { markChosenLookup, showOverview, showProblems, showRecent } from "./overview.js";

const REFRESH_MS = 2000;
let latestDetail = 0;
let droppedFile = null;

function setSignedIn(signedIn) {
  $("main").hidden = $("#find").hidden = !signedIn;
  $("#login").hidden = signedIn;
}

/** The list stands still under the pointer or the keyboard, so that a click hits what was aimed at. */
async function refreshRecent() {
  const status = $("#filter").value;
  const answers = await api.recentLookups(status);
  const inUse = $("#recent").matches(":hover, :has(:focus-visible)") && $("#recent a");
  if (status === $("#filter").value && !inUse) showRecent(answers);
}

async function refresh() {
  if (!api.token.get()) return setSignedIn(false);
  try {
    const overview = await api.overview();
    setSignedIn(true);
    showOverview(overview);
    if (overview.store) await refreshRecent();
  } catch (error) {
    const refused = error instanceof api.Unauthorised;
    setSignedIn(!refused);
    if (refused) $("#login-error").textContent = "That token is not the console's.";
    else showProblems([{ severity: "fault", what: "The console does not answer.", remedy: error.message }]);
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

/** Shows what `build` gives, unless something else has been asked for meanwhile. */
async function showDetail(build) {
  const mine = ++latestDetail;
  $("#detail").ariaBusy = true;
  const parts = await build().catch((error) => [html("p", { class: "empty error", role: "alert" }, error.message)]);
  if (mine !== latestDetail) return;
  $("#detail").replaceChildren(...parts.filter(Boolean));
  $("#detail").ariaBusy = false;
}

async function forget(pieceId) {
  await api.forget(pieceId);
  refresh();
  return [empty(`${pieceId} is forgotten.`)];
}

function followFragment() {
  const { token, lookup, letter } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (token) {
    api.token.set(token);
    history.replaceState(null, "", location.pathname);
  }
  if (lookup || letter) droppedFile = null;
  if (lookup) showDetail(async () => lookupView(await api.inspect(lookup)));
  if (letter) showDetail(() => letterView(letter, () => showDetail(() => forget(letter))));
  markChosenLookup();
}

function inquire(file) {
  if (!file) return;
  droppedFile = file;
  history.replaceState(null, "", location.pathname);
  markChosenLookup();
  const { method, dpi } = $("#inquiry").elements;
  const query = { method: method.value, ...(dpi.value && { dpi: dpi.value }) };
  showDetail(async () => lookupView(await api.lookUp(file, query), `${file.name} · an inquiry, not recorded`));
}

document.onsubmit = (event) => event.preventDefault();
$("#login").onsubmit = ({ target }) => {
  api.token.set(target.elements.token.value);
  refresh().then(followFragment);
};
$("#find").onsubmit = ({ target }) => {
  history.pushState(null, "", link("letter", target.elements.piece.value.trim()));
  followFragment();
};
$("#inquiry").onchange = ({ target }) => {
  inquire(target.files?.[0] ?? droppedFile);
  if (target.files) target.value = ""; // so that the same file can be chosen again
};
document.ondragover = (event) => {
  event.preventDefault();
  $("#drop").classList.add("over");
};
document.ondragleave = () => $("#drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("#drop").classList.remove("over");
  inquire(event.dataTransfer.files[0]);
};
$("#filter").onchange = refresh;
window.onhashchange = followFragment;

followFragment();
keepRefreshing();
