// Elements and formats. Strings only ever become text nodes, so nothing that a sorter sends can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const $ = (selector) => document.querySelector(selector);

export const words = (name) => name.replaceAll("_", " ");
export const badge = (status) => html("span", { class: `badge ${status}` }, words(status));
export const empty = (text) => html("p", { class: "empty" }, text);
export const count = (value) => value?.toLocaleString("en") ?? "–";
export const rate = (value) => value?.toFixed(1) ?? "–";
export const percent = (share) => (share == null ? "–" : `${(Math.floor(share * 1000) / 10).toFixed(1)}%`);
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");
export const moment = (ms) => new Date(ms).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
export const link = (kind, id) => `#${new URLSearchParams({ [kind]: id })}`;

export function facts(fields) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const pair = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, text(value)));
  return html("dl", {}, Object.entries(fields).map(pair));
}
