// The views. Each gives a title and its content. With `split`, a forecast's detail opens beside it.

import { answers, ask, model } from "./api.js";
import { hasDetail, horizon } from "./detail.js";
import {
  choice, count, download, empty, entityLink, field, forecasts, h, moment, opening, panel, section, shown,
  triple, typed,
} from "./parts.js";
import { picker } from "./picker.js";
import { UNCHOSEN, changed, entityAddress, go } from "./route.js";

const LISTED = 25;
const FEW = 6;
const HISTORY = 15;
const UNLIKELY = 0.02;

const timed = () => model.now != null;
const asOf = (values) => timed() && typed("As of", "time", values.time, moment(model.now));
const opens = (question) => (row) => (hasDetail({ ...row, question }) ? opening(question)(row) : null);
const listOf = (rows, words, question, nothing) => (rows.length ? forecasts(rows, words, opens(question)) : nothing);
const hindsight = (rows) =>
  timed() && rows[0]?.in_sample &&
  h("p.caution", {}, "The model was fitted on events from this time or later, so these are no true forecasts.");

function horizons(values) {
  const options = model.horizons.map(({ within, words }) => [within, model.dated ? words : within]);
  const hint = `Another horizon, ${model.dated ? "such as 36h or 2 weeks" : "as a number"}`;
  return choice("Horizon", "within", options, horizon(values), hint);
}

const horizonWords = (values) =>
  model.horizons.find(({ within }) => within === horizon(values))?.words ?? horizon(values);

function nameField(label, name, side, values, placeholder) {
  const onpick = (offer) => go(changed({ ...UNCHOSEN, [name]: offer?.name }));
  return field(label, picker({ id: name, label, sides: [side], value: values[name], placeholder, onpick }));
}

const more = (rows, k, name) =>
  rows.length === k && k < model.limits.k &&
  h("a.more", { id: `more-${name}`, href: changed({ [name]: Math.min(4 * k, model.limits.k) }) }, "Show more");

export function outlook(values) {
  const { time, relation, by = "probability" } = values;
  const options = { within: horizon(values), k: Number(values.k ?? LISTED), by, relation, time };
  const load = async () => {
    const rows = await ask("outlook", options);
    const nothing = empty("Nothing to watch", "No earlier event matches. Try another relation or a later time.");
    return [
      hindsight(rows),
      listOf(rows, triple, "outlook", nothing),
      rows.length > 0 &&
        h("div.heading", {}, more(rows, options.k, "k"), download("Save as CSV", "outlook", () => options, "csv")),
    ];
  };
  const onchange = (event) => go(changed({ ...UNCHOSEN, by: event.target.value }));
  const content = [
    h("h1", {}, "What to watch"),
    h("p.note", {}, `Each event's chance within ${horizonWords(values)}, beside its usual chance.`),
    model.age && !time && h("p.note", {}, `The history ends ${model.age} ago. What happened since then is unknown.`),
    h("div.controls", {}, horizons(values)),
    h("div.controls", {},
      field("Order", h("select", { id: "by", onchange },
        [["probability", "Most likely"], ["rise", "Most above usual"]].map(([value, words]) =>
          h("option", { value, selected: value === by }, words)))),
      model.has_relations && nameField("Relation", "relation", "relation", values, "Any"),
      asOf(values)),
    panel(load, 10),
  ];
  return { title: "Outlook", content, split: true };
}

export function browse() {
  const chip = ({ name, label }) => h("li", {}, h("a", { href: entityAddress(name) }, label ?? name));
  const links = () => h("ul.chips", {}, model.busiest.map(chip));
  const content = [
    h("h1", {}, "Browse"),
    h("p.note", {}, `Search for any of ${count(model.entities, "entity", "entities")} above, or begin here.`),
    section(model.data === "facts" ? "With many facts" : "Busiest of late", null, panel(links)),
  ];
  return { title: "Browse", content };
}

export function entity(values) {
  const { name, time, side = "subject" } = values;
  if (!name) return browse();
  const other = side === "subject" ? "object" : "subject", k = Number(values.k ?? HISTORY);
  const history = () => ask("history", { name, side, time, k });
  const heading = h("h1", {}, name);
  const own = (row) => (row[side] === name ? side : other);

  const watch = async () => {
    const sides = model.bipartite ? [side] : [side, other];
    const options = { within: horizon(values), time, k: FEW };
    const found = await Promise.all(sides.map((end) => ask("outlook", { [end]: name, ...options })));
    const distinct = new Map(found.flat().map((row) => [JSON.stringify([row.subject, row.relation, row.object]), row]));
    const rows = [...distinct.values()].sort((a, b) => b.probability - a.probability).slice(0, FEW);
    return [hindsight(rows), listOf(rows, triple, "outlook", empty("Nothing is expected"))];
  };
  const likeliest = async () => {
    const rows = await history(), latest = rows.find((row) => row[side] === name) ?? rows[0];
    const relation = values.relation ?? latest.relation, given = values.relation ? side : own(latest);
    const found = await ask("predict", { [given]: name, relation, time, k: FEW });
    return listOf(found, triple, "predict", empty("No answer is left", "The graph already has every such fact."));
  };
  const nextSet = async () => {
    const rows = await ask("next_set", { subject: name, time, k: FEW });
    return listOf(rows, (row) => h("b", {}, shown(row, "object")), "next_set", empty("No item is expected"));
  };
  const past = async () => {
    const rows = await history();
    const line = (row) =>
      h("li", {},
        h("span", {}, triple(row, (end) => (end === own(row) ? h("span", {}, shown(row, end)) : entityLink(row, end)))),
        " ", h("time", {}, moment(row.time)));
    return [h("ol.events", {}, rows.map(line)), more(rows, k, "k")];
  };

  const facts = model.data === "facts";
  const parts = () => [
    answers("outlook") && section("What is next", `The chance of each event within ${horizonWords(values)}.`,
      h("div.controls", {}, horizons(values)), panel(watch)),
    answers("predict") && section(facts ? "Likely missing facts" : "Who is next",
      facts ? "Facts that the graph does not have yet." : "If such an event comes, the chance of each partner.",
      model.has_relations &&
        h("div.controls", {}, nameField("Relation", "relation", "relation", values, "Its latest")),
      panel(likeliest)),
    answers("next_set") && side === "subject" &&
      section("Next set", "The chance that each is in the next set, whenever that comes.", panel(nextSet)),
    answers("effects") && effects(values, heading.textContent),
    section(facts ? "Known facts" : "History", null, panel(past)),
  ];
  // One look first, so that a name that is not known gets one message and not one in each part.
  const body = h("div");
  const known = panel(async () => {
    const [latest] = await ask("history", { name, side, time, k: 1 });
    heading.textContent = shown(latest, own(latest));
    if (!body.childElementCount) body.append(...parts().filter(Boolean));
  });
  const content = [h("div.heading", {}, heading, asOf(values)), known, body];
  return { title: name, content, split: ["timeline", "explain", "explain_effects"].some(answers) };
}

function effects(values, label) {
  const { name, time, through } = values;
  const load = async () => {
    const rows = await ask("effects", { cause: name, relation: through, time, k: 3 });
    const words = (row) => [h("span.verb", {}, shown(row, "relation")), " ", h("b", {}, shown(row, "object"))];
    const nothing = empty("No effect is expected", "The graph has no case like this one.");
    const likely = rows.filter((row) => row.rank === 1 || row.probability >= UNLIKELY);
    return listOf(likely.map((row) => ({ ...row, subject: name, subject_label: label })), words, "effects", nothing);
  };
  return section("Effects", "The properties of an event that this may lead to.",
    h("div.controls", {}, nameField("Through", "through", "relation", values, "The causal relation")), panel(load));
}

export function check(values) {
  const { subject, relation, object, time } = values;
  const verdict = async () => {
    const [row] = await ask("check", { subject, relation, object, time });
    return [
      h(`p.verdict.${row.plausible ? "yes" : "no"}`, {},
        h("strong", {}, row.plausible ? "Plausible" : "Doubtful"), " ",
        row.known ? "The graph has this fact, which is no proof." : "The graph does not have this fact."),
      listOf([row], triple, "check"),
    ];
  };
  const doubtful = async () => listOf(await ask("doubtful", { k: 10 }), triple, "check", empty("There are no facts"));
  const complete = subject && object && (relation || !model.has_relations);
  const content = [
    h("h1", {}, "Check a fact"),
    h("p.note", {}, "The chance that it is true, by the rest of the graph."),
    h("div.controls", {},
      nameField("Subject", "subject", "subject", values),
      model.has_relations && nameField("Relation", "relation", "relation", values),
      nameField("Object", "object", "object", values)),
    complete ? panel(verdict, 2) : empty("Choose a name in each field"),
    section("Doubtful facts", "Those of the graph's own that the model believes least.",
      values.doubtful ? panel(doubtful) : h("a.more", { href: changed({ doubtful: 1 }) }, "Check every fact")),
  ];
  return { title: "Check a fact", content, split: answers("explain") };
}

export function rules(values) {
  const load = async () => {
    const k = Number(values.k ?? LISTED), rows = await ask("rules", { relation: values.relation, k });
    if (!rows.length) return empty("No rule stands out", "No event makes such a sequel clearly more likely.");
    return [forecasts(rows.map((row) => ({ ...row, probability: row.share })), (row) => row.rule), more(rows, k, "k")];
  };
  const content = [
    h("h1", {}, "Patterns"),
    h("p.note", {}, "What tends to follow what between two entities, beside how often it follows other events."),
    model.has_relations && h("div.controls", {}, nameField("Leading to", "relation", "relation", values, "Any")),
    panel(load, 8),
  ];
  return { title: "Patterns", content };
}
