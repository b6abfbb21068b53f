// All that decides what the page shows is in its address, after the #, so any view can be shared as a link.

import { model } from "./api.js";

export function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  return { view: path, values: Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value)) };
}

export function address(view, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

export const changed = (values) => address(route().view, { ...route().values, ...values });

// Another view, as of the same time and for the same horizon.
export function elsewhere(view, values) {
  const { time, within } = route().values;
  return address(view, { ...values, time, within });
}

export const entityAddress = (name, side) =>
  elsewhere("entity", { name, side: model.bipartite && side === "object" ? side : null });

export function go(target) {
  location.hash = target;
}

// A parameter that holds JSON. A link that was cut short gives nothing.
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// The parameters that name the forecast whose detail is open. `about` holds options of its question.
export const opening = ({ question, subject, relation, object, about }) =>
  ({ q: question, s: subject, r: relation, o: object, a: JSON.stringify(about) });

export const opened = ({ q, s, r, o, a }) => q && { question: q, subject: s, relation: r, object: o, about: parsed(a) };

export const UNCHOSEN = opening({});

export const keyOf = (values) => JSON.stringify(Object.keys(UNCHOSEN).map((name) => values[name] ?? null));
