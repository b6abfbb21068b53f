// One forecast in full. Its first view has the number of its list, and any other says which question it answers.

import { answers, askView, model } from "./api.js";
import { horizon, horizonWords, roundHorizon } from "./fields.js";
import { SIDES, entityLink, has, isolated, named, triple } from "./names.js";
import { download, empty, flash, h, link, note, panel } from "./parts.js";
import { UNCHOSEN, changed } from "./route.js";
import { column } from "./words.js";

export const EFFECT_VALUES = 10; // of each property

// The views that the model has for a forecast. Each has a title, a question and its options, and may have a note.
function viewsOf({ question, subject, relation, object, about }, values) {
  const { time } = values, query = { subject, relation, object, time }, within = horizon(values);
  if (question === "effects") {
    return [{ title: "Similar cases", name: "explain_effects", options: { ...about, time, k: EFFECT_VALUES } }];
  }
  if (question === "expect") {
    const options = { ...about, time, within, every: roundHorizon(values)?.every };
    return about ? [{ title: "Past and forecast", name: "explain_expect", options }] : [];
  }
  const why = (options) => answers("explain") && { title: "Why", name: "explain", options };
  if (question === "check") return [model.data === "facts" && why(query)].filter(Boolean);

  const timed = answers("timeline") && within && (relation != null || !has("relation"));
  const when = timed && { title: "When", name: "timeline", options: { ...query, within } };
  const another = when && {
    ...when, words: `Another question than the list's: whether this event comes within ${horizonWords(values)}.`,
  };
  const views = {
    outlook: [when, why({ ...query, within })],
    predict: [why({ ...query, question, next: true }), another],
    predict_subject: [another, timed && why({ ...query, within })],
    next_set: [why({ ...query, question }), another],
  };
  return (Object.hasOwn(views, question) ? views[question] : []).filter(Boolean);
}

export const hasDetail = (forecast) => viewsOf(forecast, {}).length > 0;

// Under a list whose rows do not open.
export const noReasons = () =>
  !answers("explain") && note(`The ${model.model} model gives no reasons here. The default model, evidence, does.`);

function titleOf(forecast) {
  const { question, about } = forecast;
  if (question === "effects") {
    return [h("span.verb", {}, "An effect with ", named(forecast, "relation")), " ", entityLink(forecast, "object")];
  }
  if (question !== "expect") return triple(forecast, entityLink);
  const side = SIDES.find((each) => forecast[each] != null), [value] = Object.values(about?.where ?? {});
  if (side) return (side === "relation" ? named : entityLink)(forecast, side);
  return value == null ? "All together" : isolated(value);
}

// A view of the server's, in the user's own column names, and opened at the forecast's property.
function fitted(view, { relation }) {
  for (const heading of view.querySelectorAll("th")) {
    if (SIDES.includes(heading.textContent)) heading.textContent = column(heading.textContent);
  }
  const properties = [...view.querySelectorAll("details")];
  for (const each of properties) each.open = each.dataset.relation === relation;
  const chosen = properties.find((each) => each.open);
  if (chosen && chosen !== properties[0]) properties[0].before(chosen);
  return view;
}

export function detail(forecast, values, address) {
  if (!forecast) return [empty("Choose a forecast", "What stands behind its number appears here.")];
  const copy = async ({ currentTarget: button }) => {
    try {
      await navigator.clipboard.writeText(new URL(address, location).href);
      flash(button, "Copied", "Copy link");
    } catch {
      prompt("The link to this forecast:", new URL(address, location).href); // no clipboard without HTTPS
    }
  };
  const part = ({ title, name, options, words }) =>
    h("section", {},
      h("div.heading", {}, h("h3", {}, title), download("Save as a page", name, options, "html")),
      words && note(words),
      panel(async () => fitted(await askView(name, options), forecast), 6));
  return [
    link("a.back", () => changed(UNCHOSEN), {}, "← Back to the list"),
    h("div.heading", {},
      h("h2.subject", { tabindex: "-1" }, titleOf(forecast)),
      h("button", { type: "button", onclick: copy }, "Copy link")),
    ...viewsOf(forecast, values).map(part),
  ];
}
