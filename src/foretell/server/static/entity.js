// The view of one entity.

import { answers, ask, model } from "./api.js";
import { noReasons } from "./detail.js";
import { CLAIMS, effectsOf } from "./facts.js";
import { asOf, controls, horizon, horizonWords, horizons, select } from "./fields.js";
import { forecasts, listing } from "./lists.js";
import { entityLink, has, isolated, named, toldApart, triple } from "./names.js";
import { empty, h, note, panel, section } from "./parts.js";
import { browse, relationField } from "./views.js";
import { amount, column, level, moment } from "./words.js";

const ENDS = ["subject", "object"];
const HISTORY = 15;
const CANDIDATES = 100; // for missing facts

export function entity(values) {
  const { time, side = "subject" } = values;
  if (!values.name) return browse();
  const heading = h("h1", {}, isolated(values.name)), body = h("div");
  // One look first, so that a name that is not known gets one message and not one in each part.
  const known = panel(async () => {
    if (body.childElementCount) return;
    const past = await ask("history", { name: values.name, side, time, k: model.limits.k });
    const self = identify(values.name, model.bipartite ? [side] : ENDS, past);
    const code = self.label === self.name ? "" : h("small", {}, " ", isolated(self.name));
    heading.replaceChildren(isolated(self.label), code);
    if (heading.isConnected) document.title = `${level(self.label)} · Foretell`;
    body.append(...[watch, partners, nextSet, effects, similar, history].flatMap((part) => part(self, values) || []));
  });
  const content = [h("div.heading", {}, heading, asOf(values)), model.bipartite && note(column(side)), known, body];
  return { title: level(values.name), content, split: ["timeline", "explain", "explain_effects"].some(answers) };
}

// The entity that a name or a label means, with the ends at which it can stand and its latest events.
function identify(text, ends, past) {
  const all = past.flatMap((row) => ends.map((end) => [row[end], row[`${end}_label`]]));
  const [name, label] = all.find(([each]) => each === text) ?? all.find(([, each]) => each === text) ?? [text];
  return { name, label: label ?? name, ends, past };
}

function watch({ name, label, ends }, values) {
  if (!answers("outlook")) return;
  const directed = ends.length > 1 && !model.undirected;
  const list = (end) => listing({
    question: "outlook", options: { [end]: name, within: horizon(values), time: values.time },
    draw: (rows) => forecasts(rows, "outlook"), nothing: empty("Nothing is expected"),
  });
  const part = (end) => [h("h3", {}, end === "subject" ? "By " : "To ", isolated(label)), list(end)];
  return section("What is next", `The chance of each event within ${horizonWords(values)}.`,
    horizons(values), directed ? ends.map(part) : list(ends[0]));
}

// The end at which an entity stands with a relation, or else at which it mostly stands.
function usualEnd({ name, ends, past }, relation) {
  if (ends.length === 1 || model.undirected) return ends[0];
  const alike = past.filter((row) => [row.relation, row.relation_label].includes(relation));
  const acts = (row) => row.subject === name;
  return (alike.length ? alike.some(acts) : 2 * past.filter(acts).length >= past.length) ? "subject" : "object";
}

function partners(self, values) {
  const { name, ends, past } = self, facts = model.data === "facts", ordered = model.data !== "sequences";
  if (!answers("predict") || !ENDS.every(has) || (!ordered && !ends.includes("subject"))) return;
  const relation = values.relation ?? (past.find((row) => row[ends[0]] === name) ?? past[0])?.relation;
  const given = ordered ? (ends.find((end) => end === values.as) ?? usualEnd(self, relation)) : "subject";
  const options = { [given]: name, relation, time: values.time, next: !facts };
  const roles = ends.length > 1 && ordered && !model.undirected && ENDS.map((end) => [end, column(end)]);
  const fields = controls(relationField({ relation }, "Its latest"), roles && select("As the", "as", roles, given));
  if (facts && answers("check")) return missingFacts(options, fields);
  const open = column(given === "subject" ? "object" : "subject", "partner");
  const question = facts ? "missing" : given === "subject" ? "predict" : "predict_subject";
  const event = facts ? "such a fact" : "the next such event, whenever that comes";
  const draw = (rows) => forecasts(rows, question);
  return section(facts ? "Likely missing facts" : `Next ${open}`, `The chance of each to be the ${open} of ${event}.`,
    fields, listing({ question: "predict", options, draw, nothing: empty("No answer is left") }), noReasons());
}

// `predict` finds the candidates. Their number is that of `check`, as everywhere else that a fact has one.
function missingFacts(options, fields) {
  const asked = (rows) => ({ queries: rows.map(({ subject, relation, object }) => ({ subject, relation, object })) });
  const load = async () => {
    const ranked = await ask("predict", { ...options, k: CANDIDATES });
    const found = ranked.filter((row) => row.probability >= ranked[0].probability / CANDIDATES);
    return found.length ? (await ask("check", asked(found))).sort((a, b) => b.probability - a.probability) : [];
  };
  const nothing = empty("No answer is left", "The graph already has every such fact.");
  return section("Likely missing facts", `The chance that Check gives each. ${CLAIMS}`, fields,
    listing({ question: "check", load, saved: asked, draw: (rows) => forecasts(rows, "check"), nothing }), noReasons());
}

function nextSet({ name, ends }, { time }) {
  if (!answers("next_set") || !ends.includes("subject") || !has("object")) return;
  const options = { subject: name, time };
  const draw = (rows) => [
    note(`Expect about ${amount(Math.round(10 * rows[0].expected_size) / 10)} in it.`),
    forecasts(rows, "next_set", (row, end) => end(row, "object")),
  ];
  return section("Next set",
    `The chance of each ${column("object", "item")} to be in the next set, whenever that comes.`,
    listing({
      question: "next_set", options, draw, nothing: empty("Nothing is expected"),
      load: () => ask("next_set", { ...options, k: model.limits.k }), least: ([row]) => Math.ceil(row.expected_size),
    }));
}

// Of a class, such as "earthquake", the question is about a new event of that class.
function effects({ name, label, past }, values) {
  if (!answers("effects") || !model.causal) return;
  const member = past.find((row) => row.object === name && model.class_relations.includes(row.relation));
  const title = member ? ["Effects of a new ", isolated(label)] : "Effects";
  return section(title, null, effectsOf(member ? { [member.relation]: name } : name, values));
}

function similar({ name, ends: [side] }) {
  if (!ENDS.every(has)) return;
  const draw = (rows) =>
    h("ol.chips", {}, toldApart(rows.map((row) => ({ [side]: row.neighbour, [`${side}_label`]: row.neighbour_label })))
      .map((row) => h("li", {}, entityLink(row, side))));
  return section("Most like it", `The nearest first, by the whole ${model.data === "facts" ? "graph" : "history"}.`,
    listing({ question: "nearest", options: { name, side }, draw, nothing: empty("Nothing is like it") }));
}

function history({ name, ends }, { time }) {
  const end = (row, side) => (ends.includes(side) && row[side] === name ? named(row, side) : entityLink(row, side));
  const line = (row) => h("li", {}, h("span", {}, triple(row, end)), " ", h("time", {}, moment(row.time)));
  const draw = (rows) => h("ol.events", {}, rows.map(line));
  return section(model.data === "facts" ? "Known facts" : "History", null,
    listing({ question: "history", options: { name, side: ends[0], time }, k: HISTORY, draw }));
}
