// The views of a graph of facts: whether one is true, and what an event leads to.

import { answers, ask, model } from "./api.js";
import { EFFECT_VALUES, noReasons } from "./detail.js";
import { asOf, controls, field, nameField, set } from "./fields.js";
import { forecasts, listing } from "./lists.js";
import { SIDES, has, named } from "./names.js";
import { empty, h, link, note, panel, section } from "./parts.js";
import { picker } from "./picker.js";
import { changed, parsed } from "./route.js";
import { capitalised, column } from "./words.js";

const DOUBTFUL = 10;
const LIKELY = { rank: 3, probability: 0.02 }; // the values of a property that show at first

export const CLAIMS = "Unless the fit had labelled facts, it supposes that half of all claims are true.";

// An audit checks every fact, so its answer is kept until the graph or the weights change.
let audit = {};
async function doubtful() {
  const state = JSON.stringify([model.events, model.batch, model.refit.finished]);
  if (audit.state !== state) audit = { state, rows: ask("doubtful", { k: model.limits.k }) };
  return audit.rows.catch((error) => {
    audit = {};
    throw error;
  });
}

export function check(values) {
  const { subject, relation, object, time } = values, sides = SIDES.filter(has);
  const draw = (rows) => forecasts(rows, "check");
  const verdict = async () => {
    const [row] = await ask("check", { subject, relation, object, time });
    return [
      h(`p.verdict.${row.plausible ? "yes" : "no"}`, {},
        h("strong", {}, row.plausible ? "Plausible" : "Doubtful"), " ",
        row.known ? "The graph has this fact, which is no proof." : "The graph does not have this fact."),
      draw([row]),
    ];
  };
  const content = [
    h("h1", {}, "Check a fact"),
    note("The chance that it is true, by the rest of the graph. ", CLAIMS),
    controls(sides.map((side) => nameField(capitalised(column(side)), side, side, values))),
    sides.every((side) => values[side]) ? panel(verdict, 2) : empty("Choose a name in each field"),
    noReasons(),
    section("Doubtful facts", "Those of the graph's own that the model believes least, with the chance of being true.",
      values.doubtful
        ? listing({ question: "doubtful", k: DOUBTFUL, load: doubtful, draw, nothing: empty("There are no facts") })
        : link("a.more", () => changed({ doubtful: 1 }), { id: "audit" }, "Check every fact")),
  ];
  return { title: "Check a fact", content, split: answers("explain") && model.data === "facts" };
}

// What an effect of `cause` would be like. The cause is a name, or the properties of a new event.
export function effectsOf(cause, { through, time }) {
  const about = { cause, relation: through }, options = { ...about, time, k: EFFECT_VALUES };
  const likely = (row) => row.rank === 1 || (row.rank <= LIKELY.rank && row.probability >= LIKELY.probability);
  const words = (row, end) => [h("span.verb", {}, named(row, "relation")), " ", end(row, "object")];
  return [
    note("Supposing that it has an effect at all: the chance of each of that effect's properties."),
    listing({
      question: "effects", k: 1, least: (rows) => rows.filter(likely).length, saved: () => options,
      load: async () => (await ask("effects", options)).sort((a, b) => likely(b) - likely(a)),
      draw: (rows) => forecasts(rows.map((row) => ({ ...row, about })), "effects", words),
      nothing: empty("Nothing can be said", "The graph has no case like this one."),
    }),
  ];
}

export function effects(values) {
  const { property, through } = values, pairs = [parsed(values.cause) ?? []].flat().filter(Array.isArray);
  const describe = (chosen) => set({ property: null, cause: chosen.length ? JSON.stringify(chosen) : null });
  const chip = ([relation, object], place) =>
    h("li", {}, h("button", { type: "button", title: "Remove", onclick: () => describe(pairs.toSpliced(place, 1)) },
      h("span.verb", {}, named({ relation }, "relation")), " ", named({ object }, "object"), " ×"));
  const value = picker({
    id: "value", label: "Value", sides: ["object"], free: true, placeholder: property ? "" : "First choose a property",
    onpick: (offer) => offer && property && describe([...pairs, [property, offer.name]]),
  });
  const valuesOf = (name) => pairs.filter(([each]) => each === name).map(([, object]) => object);
  const cause = Object.fromEntries(pairs.map(([name]) => [name, valuesOf(name)]));
  const lacking = !model.causal && !through
    ? empty("Choose the relation from a cause to its effect", "No relation in this data is known as one.")
    : !pairs.length && empty("Give the event a property", "For a known event, search for its name.");
  const content = [
    h("h1", {}, "Effects of a new event"),
    note("Describe it by its properties, and see what followed events like it."),
    controls(nameField("Property", "property", "relation", values), field("Value", value)),
    controls(nameField("Through", "through", "relation", values, model.causal && "Any causal relation"), asOf(values)),
    h("ul.chips", {}, pairs.map(chip)),
    lacking || effectsOf(cause, values),
  ];
  return { title: "Effects", content, split: true };
}
