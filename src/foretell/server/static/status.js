// The model, its running score, and the refit.

import { ask, get, model } from "./api.js";
import { empty, flash, h, note, panel, section } from "./parts.js";
import { column, count, moment } from "./words.js";

const share = (value) => `${Math.round(100 * value)}%`;

const tiles = (entries) =>
  h("dl.tiles", {}, entries.filter(Boolean).map(([name, value, aside]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, value), aside && h("dd.note", {}, aside))));

function facts() {
  const number = (value) => value.toLocaleString("en");
  return [
    Object.values(model.problems).map((problem) => h("p.caution", { role: "alert" }, problem)),
    tiles([
      [model.data === "facts" ? "Facts" : "Events", number(model.events)],
      model.entities > 0 && ["Entities", number(model.entities)],
      model.has_relations && ["Relations", number(model.relations)],
    ]),
    model.latest != null && note(`The events run from ${moment(model.earliest)} to ${moment(model.latest)}.`),
    model.until != null &&
      note(`The record is complete up to ${moment(model.until)}${model.age ? `, ${model.age} ago` : ""}.`),
  ];
}

async function score() {
  const { question, arrived, all, recent } = await get("score");
  if (!question) return empty("This model has no running score", "It needs events with times.");
  if (!all.scored) return empty("No event has been scored yet", "The score appears once new events are posted.");
  const overall = (name) => all.scored > recent.scored && `${share(all[name])} over all`;
  const expected = recent["expected_hits@10"];
  return [
    tiles([
      ["Ranked first", share(recent["hits@1"]), overall("hits@1")],
      ["In the top 3", share(recent["hits@3"]), overall("hits@3")],
      ["In the top 10", share(recent["hits@10"]), overall("hits@10")],
      expected != null && ["Expected in the top 10", share(expected), "by the model's own probabilities"],
    ]),
    note(`Over the latest ${count(recent.scored, "scored event")}, of ${count(arrived, "new event")}.`),
  ];
}

function refit() {
  const { state, started, finished, error } = model.refit;
  const start = async ({ currentTarget: button }) => {
    try {
      await ask("refit");
      document.dispatchEvent(new Event("stale"));
    } catch {
      flash(button, "That failed", "Refit now");
    }
  };
  const words = {
    idle: "The weights are those of the model file.",
    running: `A refit has been running since ${moment(started)}. Answers go on meanwhile.`,
    done: `The latest refit took over at ${moment(finished)}.`,
    failed: `The latest refit failed, and the model stays as it was. ${error}`,
  };
  return h("div.heading", {}, h(state === "failed" ? "p.caution" : "p", {}, words[state]),
    h("button", { type: "button", id: "refit", disabled: state === "running", onclick: start }, "Refit now"));
}

export function status() {
  const content = [
    h("h1", {}, "Status"),
    note(`The ${model.model} model in ${model.file}${model.read_only ? ", served read-only" : ""}.`),
    panel(facts, 2),
    !model.read_only && [
      model.has_objects && section("Running score",
        `Where each new event's ${column("object")} stood in the forecast from just before it.`, panel(score, 2)),
      section("Refit", "New events count in forecasts at once. A refit also learns how to weigh them.",
        panel(refit, 1)),
    ],
  ];
  return { title: "Status", content };
}
