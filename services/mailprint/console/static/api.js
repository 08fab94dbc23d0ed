// The HTTP API. The token comes in the link's fragment, which no server sees, and is kept for this tab only.

export class Unauthorised extends Error {}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value.trim()),
};

async function call(path, options = {}) {
  const response = await fetch(`api/${path}`, { ...options, headers: { Authorization: `Bearer ${token.get()}` } });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  const message = Array.isArray(detail) ? detail.map((fault) => fault.msg).join("; ") : detail;
  throw response.status === 401 ? new Unauthorised(message) : new Error(message);
}

const json = async (path, options) => (await call(path, options)).json();
const id = encodeURIComponent;

export const overview = () => json("overview");
export const recentLookups = (status) => json(status ? `lookups?status=${status}` : "lookups");
export const inspect = (lookupId) => json(`lookups/${id(lookupId)}`);
export const lookUp = (file, query) => json(`lookups?${new URLSearchParams(query)}`, { method: "POST", body: file });
export const journey = (pieceId) => json(`letters/${id(pieceId)}`);
export const forget = (pieceId) => json(`letters/${id(pieceId)}`, { method: "DELETE" });
export const ink = async (pieceId) => (await call(`ink/${id(pieceId)}`)).blob();
