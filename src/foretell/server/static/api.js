// Talking to the service. Addresses are relative, so the page also works under a proxy's prefix.

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// What /api/model last said.
export const model = {};

export const answers = (question) => model.questions.includes(question);

export const rememberToken = (token) => sessionStorage.setItem("token", token.trim());

async function send(name, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  let response;
  try {
    response = await fetch(`api/${name}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  } catch {
    throw new Failure("The service does not answer. Is it still running?", 0);
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const message = problem.error ? forThePage(problem) : `The service answered with status ${response.status}.`;
  throw new Failure(message, response.status);
}

// A message in the user's column names, and without the sentences about options that only programs have.
function forThePage({ error, field }) {
  const advice = /\w=|\W--\w|set unknown/;
  const sentences = error.split(/(?<=[.?]) (?=[A-Z])/).filter((text, place) => !place || !advice.test(text));
  const example = field === "time" && model.now != null ? [`Write a time like ${model.now}.`] : [];
  const own = (words, side) => (model.column_names?.[side] ? `Unknown ${model.column_names[side]}` : words);
  return [...sentences, ...example].join(" ").replace(/^Unknown (subject|relation|object)/, own);
}

export const get = async (name) => (await send(name)).json();

export const ask = async (name, body = {}) => (await send(name, body)).json();

export const askAs = async (format, name, body) => (await send(name, { ...body, format })).text();

// One of the product's own views, as the server draws it for a file or a notebook, without its heading and footer.
export async function askView(name, body) {
  const page = new DOMParser().parseFromString(await askAs("html", name, body), "text/html");
  for (const part of page.querySelectorAll("h1, footer")) part.remove();
  for (const heading of page.querySelectorAll("h2")) heading.setAttribute("aria-level", "4");
  const view = document.createElement("div");
  view.className = `drawn ${name}`;
  view.append(...page.querySelector("main").childNodes);
  return view;
}
