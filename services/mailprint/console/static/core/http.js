// Requests to the console, and failures in words that an operator can act on.

const PATIENCE_MS = 45_000; // the console itself waits 30 s for the services

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Kept for this tab only. */
export const savedToken = {
  get: () => sessionStorage.getItem("token"),
  set: (token) => sessionStorage.setItem("token", token),
  clear: () => sessionStorage.removeItem("token"),
};

/** Leaves out what is absent, and repeats the name for each item of a list. */
export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs);
}

/** A tracking number has more digits than a JavaScript number, so it stays as it was written. */
function keepDigits(_key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context ? JSON.rawJSON(context.source) : value;
}

function reasonIn(text, status) {
  try {
    const { detail } = JSON.parse(text);
    return Array.isArray(detail) ? detail.map((fault) => `${fault.loc.at(-1)}: ${fault.msg}`).join("; ") : detail;
  } catch {
    return `the console answered with error ${status}; its log may say why`;
  }
}

/** Gives the reply's headers and its whole body. */
export async function call(method, path, { query = {}, json, body, token, signal, patienceMs = PATIENCE_MS } = {}) {
  const headers = { Authorization: `Bearer ${token ?? savedToken.get()}` };
  if (json) [body, headers["Content-Type"]] = [JSON.stringify(json), "application/json"];
  let response, content;
  try {
    response = await fetch(`api/${path}?${queryOf(query)}`, {
      method,
      headers,
      body,
      signal: AbortSignal.any([signal ?? [], AbortSignal.timeout(patienceMs)].flat()),
    });
    content = await response.blob();
  } catch (error) {
    const isLate = error.name === "TimeoutError";
    throw new Failure(
      isLate ? `the console gave no answer in ${patienceMs / 1000} s` : "the console cannot be reached",
    );
  }
  if (response.ok) return { headers: response.headers, content };
  if (response.status === 401 && !token) dispatchEvent(new Event("tokenrefused"));
  throw new Failure(reasonIn(await content.text(), response.status), response.status);
}

export async function callForJson(method, path, options) {
  const { content } = await call(method, path, options);
  return JSON.parse(await content.text(), keepDigits);
}

/** Null in place of the failure for something that does not exist. */
export function nullIfMissing(error) {
  if (error.status === 404) return null;
  throw error;
}
