// The views of the whole history. Each gives a title and its content. With `split`, a detail opens beside it.

import { ask, model } from "./api.js";
import { asOf, controls, horizon, horizonWords, horizons, nameField, select } from "./fields.js";
import { LISTED, forecasts, listing } from "./lists.js";
import { SIDES, has, isolated, kinds, named, toldApart } from "./names.js";
import { empty, h, link, note, panel, section } from "./parts.js";
import { entityAddress } from "./route.js";
import { amount, capitalised, column, count, percent } from "./words.js";

const age = (values) =>
  model.age && !values.time && note(`The history ends ${model.age} ago. What happened since then is unknown.`);

export const relationField = (values, placeholder, label = capitalised(column("relation"))) =>
  has("relation") && nameField(label, "relation", "relation", values, placeholder);

export function outlook(values) {
  const { time, relation, by = "probability" } = values;
  const content = [
    h("h1", {}, "What to watch"),
    note(`Each event's chance within ${horizonWords(values)}, beside its usual chance.`),
    age(values),
    horizons(values),
    controls(
      select("Order", "by", [["probability", "Most likely"], ["rise", "Above usual"]], by),
      relationField(values, "Any"),
      asOf(values)),
    listing({
      question: "outlook", options: { within: horizon(values), by, relation, time }, k: LISTED,
      draw: (rows) => forecasts(rows, "outlook"),
      nothing: empty("Nothing to watch", "No earlier event matches. Try a later time or a wider filter."),
    }),
  ];
  return { title: "Outlook", content, split: true };
}

export function counts(values) {
  const { time, relation, by, of = "events" } = values, sets = of === "sets";
  const total = model.numeric_columns.find((name) => `total ${name}` === of), measured = total ? "total" : "count";
  const asked = { relation, total, of: sets ? of : undefined };
  const options = { ...asked, by, time, within: horizon(values) };
  const side = SIDES.includes(by);
  const about = (row) => {
    if (!by) return asked;
    return row[by] == null ? undefined : { ...asked, ...(side ? { [by]: row[by] } : { where: { [by]: row[by] } }) };
  };
  const words = (row, end) => {
    if (side) return by === "relation" ? h("b", {}, named(row, by)) : end(row, by);
    return h("b", {}, by ? isolated(row[by] ?? "(empty)") : "All together");
  };
  const interval = (row) => `${amount(row[`${measured}_low`])} to ${amount(row[`${measured}_high`])}`;
  const draw = (rows) => {
    const largest = Math.max(...rows.flatMap((row) => [row[measured], total ? 0 : row.usual])) || 1;
    const measure = (row) => ({
      figure: amount(row[measured]), share: Math.max(row[measured], 0) / largest,
      usual: total ? null : row.usual / largest, aside: `${interval(row)} · any: ${percent(row.probability)}`,
    });
    return forecasts(rows.map((row) => ({ ...row, about: about(row) })), "expect", words, measure);
  };
  const groups = [...SIDES.filter(has), ...model.columns.filter((name) => !model.numeric_columns.includes(name))];
  const measures = [
    ["events", "Events"],
    ...(has("subject") && has("object") && model.bipartite ? [["sets", "Sets"]] : []),
    ...model.numeric_columns.map((name) => [`total ${name}`, `Total ${name}`]),
  ];
  const content = [
    h("h1", {}, total ? "How much" : "How many"),
    note(`The ${total ? `total of ${total}` : `number of ${of}`} to expect within ${horizonWords(values)}, ` +
      "with its 80% interval and the chance of any at all."),
    age(values),
    horizons(values),
    controls(
      measures.length > 1 && select("Measure", "of", measures, of),
      select("For each", "by", [["", "All together"], ...groups.map((name) => [name, capitalised(column(name))])], by),
      relationField(values, "Any"),
      asOf(values)),
    listing({
      question: "expect", k: LISTED, draw, saved: () => options, nothing: empty("No event has matched so far"),
      load: async () => (await ask("expect", options)).sort((a, b) => b[measured] - a[measured]),
    }),
  ];
  return { title: "Counts", content, split: true };
}

export function browse() {
  const facts = model.data === "facts", heading = facts ? "With the most facts" : "Busiest of late";
  const part = (side) => {
    const words = (row) => [named(row, side), " ", h("small", {}, count(row.count, facts ? "fact" : "event"))];
    const chip = (row) => h("li", {}, link("a", () => entityAddress(row[side], side), {}, words(row)));
    const rows = () => model.busiest[side].map((row) => ({ ...row, [side]: row.name, [`${side}_label`]: row.label }));
    return section(model.bipartite ? `${heading}, by ${column(side)}` : heading,
      facts ? null : `Among the latest ${count(model.lately, "event")}.`,
      panel(() => h("ul.chips", {}, toldApart(rows()).map(chip))));
  };
  const content = [
    h("h1", {}, "Browse"),
    note(`Search for any of ${count(model.entities, "name")} above, or begin here.`),
    kinds().map(part),
  ];
  return { title: "Browse", content };
}

export function rules(values) {
  const content = [
    h("h1", {}, "Patterns"),
    note("What tends to follow what, beside how often it follows other events."),
    controls(relationField(values, "Any", "Leading to")),
    listing({
      question: "rules", options: { relation: values.relation }, k: LISTED,
      draw: (rows) => forecasts(rows.map((row) => ({ ...row, probability: row.share })), "rules", (row) => row.rule),
      nothing: empty("No rule stands out", "No event makes such a sequel clearly more likely."),
    }),
  ];
  return { title: "Patterns", content };
}
