// Names on the page: by their labels, and each isolated from the direction of the text around it.

import { ask, model } from "./api.js";
import { h, link } from "./parts.js";
import { entityAddress } from "./route.js";
import { level } from "./words.js";

export const SIDES = ["subject", "relation", "object"];

export const has = (side) => model[`has_${side}s`];

// The sides on which entities are looked up. Subjects and objects share one, unless they are separate kinds.
export const kinds = () => (model.bipartite ? ["subject", "object"].filter(has) : ["subject"]);

export const isolated = (text) => h("bdi", {}, level(text));

export async function labelOf(side, name) {
  if (!model.labelled.includes(side)) return name;
  const found = await ask("search", { text: name, side }).catch(() => []);
  return found.find((row) => row.name === name)?.label ?? name;
}

// A row that comes from the address has no labels, so they are looked up.
export function named(row, side) {
  const element = isolated(row[`${side}_label`] ?? row[side]);
  if (!(`${side}_label` in row)) labelOf(side, row[side]).then((label) => (element.textContent = level(label)));
  return element;
}

export const entityLink = (row, side) => link("a", () => entityAddress(row[side], side), {}, named(row, side));

export const bold = (row, side) => h("b", {}, named(row, side));

// The parts that the data has, in order. `end` draws the subject and the object.
export function triple(row, end = bold) {
  const [subject, object] = ["subject", "object"].map((side) => has(side) && end(row, side));
  const verb = has("relation") ? named(row, "relation") : subject && object && (model.undirected ? "↔" : "→");
  const parts = [subject, verb && h("span.verb", {}, verb), object].filter(Boolean);
  return parts.length ? parts.flatMap((part) => [" ", part]).slice(1) : ["An event"];
}

// The rows, with the name added to each label that stands for several names among them.
export function toldApart(rows) {
  const labels = (row) => SIDES.map((side) => [side, row[`${side}_label`]]).filter(([, label]) => label != null);
  const first = new Map(), shared = new Set();
  for (const row of rows) {
    for (const [side, label] of labels(row)) {
      if (!first.has(label)) first.set(label, row[side]);
      else if (first.get(label) !== row[side]) shared.add(label);
    }
  }
  const longer = (row) => labels(row).filter(([, label]) => shared.has(label))
    .map(([side, label]) => [`${side}_label`, `${label} (${row[side]})`]);
  return rows.map((row) => ({ ...row, ...Object.fromEntries(longer(row)) }));
}
