// Finds and shows the reviews of a query. A review's text only ever becomes a text node, so it cannot inject HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const AT_A_TIME = 50, REACH = 110;
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("’", "'").toLowerCase();
const number = (count) => count.toLocaleString("en");
const counted = (count) => `${number(count)} review${count === 1 ? "" : "s"}`;
const monthName = (month) => new Date(`${month}-15`).toLocaleDateString("en", { month: "short", year: "numeric" });

const reviews = data.reviews.map(([row, text, stars, date, group, low, mentions]) => ({
  row, text, stars, date, group, low, month: date?.slice(0, 7),
  mentions: mentions.map(([topic, label, named, rank, problem, rankInProblem, words, start, end, ...opinions]) => ({
    topic: data.topics[topic], label: data.labels[label], problem: data.problems[problem],
    named, rank, rankInProblem, words, start, end, opinions,
  })),
}));

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

// Returns the query's reviews, the best first, each with the mention that puts it there. `Query` in Python says the same.
function matches(query) {
  const { problem, topic, label, word, unheard, group, beyond, first, last, row, words = [] } = query;
  const fits = (one) => (!problem || (one.problem === problem && one.rankInProblem !== null))
    && (!topic || one.topic === topic) && (!label || one.label === label) && (!word || one.words.includes(word));
  const rank = ({ mention }) => (problem ? mention.rankInProblem : mention?.rank ?? 0);
  return reviews
    .filter((one) => (!row || one.row === row) && (!group || data.groups[one.group] === group) && (!beyond || one.group >= beyond)
      && (!first || one.month >= first) && (!last || one.month <= last)
      && (!unheard || (one.low && !one.mentions.some((own) => own.label === "negative")))
      && words.every((part) => (one.folded ??= fold(one.text)).includes(part)))
    .map((review) => ({ review, mention: problem || topic || label ? review.mentions.find(fits) : null }))
    .filter(({ mention }) => mention !== undefined)
    .sort((one, other) => rank(one) - rank(other));
}

// Returns the characters from `low` to `high`, with each of `spans` marked. Offsets count code points, as Python's do.
function marked(characters, spans, low, high) {
  const inside = spans.flatMap(([start, end]) => [start, end]).filter((edge) => low < edge && edge < high);
  const edges = [...new Set([low, ...inside, high])].sort((one, other) => one - other);
  return edges.slice(1).map((end, at) => {
    const classes = spans.filter((span) => span[0] <= edges[at] && end <= span[1]).map((span) => span[2]);
    const part = characters.slice(edges[at], end).join("");
    return classes.length ? element("span", classes.join(" "), part) : part;
  });
}

function spansOf({ named, start, end, opinions, label }) {
  const spans = named ? [[start, end, `a ${label}`]] : opinions.length ? [] : [[start, end, `o ${label}`]];
  for (let at = 0; at < opinions.length; at += 2) spans.push([opinions[at], opinions[at + 1], `o ${label}`]);
  return spans;
}

function searchedSpans(characters, words) {
  const parts = words.length ? characters.map(fold) : [], owners = parts.flatMap((part, at) => Array(part.length).fill(at));
  const text = parts.join("");
  return words.map((word) => [text.indexOf(word), word.length]).filter(([at]) => at >= 0)
    .map(([at, length]) => [owners[at], owners[at + length - 1] + 1, "found"]);
}

function facts({ row, stars, date, group }) {
  const rating = data.scale === 1 ? (stars ? "yes" : "no") : `${stars} of ${data.scale}${data.scale === 5 ? " stars" : ""}`;
  return [stars !== null && rating, date, data.by && `${data.by}: ${data.groups[group]}`, `row ${row}`].filter(Boolean).join(" · ");
}

function quoteOf({ review, mention }, query) {
  const characters = Array.from(review.text), quote = element("blockquote", mention?.label ?? "");
  const searched = searchedSpans(characters, query.words ?? []), own = mention ? spansOf(mention) : [];
  const [start, end] = searched[0] ?? own[0] ?? [0, REACH];
  const text = Object.assign(element("span", "text"), { dir: "auto" }), button = element("button", "whole", "Whole review");
  const showWhole = () => {
    text.replaceChildren(...marked(characters, [...review.mentions.flatMap(spansOf), ...searched], 0, characters.length));
    button.hidden = true;
  };
  const low = start > 1.5 * REACH ? Math.min(characters.indexOf(" ", start - REACH) + 1 || start, start) : 0;
  const high = characters.length - end > 1.5 * REACH ? Math.max(characters.lastIndexOf(" ", end + REACH), end) : characters.length;
  text.append(low ? "…" : "", ...marked(characters, [...own, ...searched], low, high), high < characters.length ? "…" : "");
  quote.append(text, " ", button, element("cite", "", facts(review)));
  if (query.row || (!low && high === characters.length)) showWhole();
  quote.addEventListener("click", () => button.hidden || !getSelection().isCollapsed || showWhole());
  button.addEventListener("click", showWhole);
  return quote;
}

// Fills `list` with the first of the reviews `found`, and offers the rest. `total` counts those that the page lacks too.
function showList(list, found, query, total, atFirst = AT_A_TIME) {
  const status = element("p", "status"), quotes = element("div", ""), more = element("button", "plain more");
  const show = (count) => {
    for (const one of found.slice(quotes.children.length, quotes.children.length + count)) quotes.append(quoteOf(one, query));
    const shown = quotes.children.length, lacking = total - found.length;
    status.textContent = (shown < total ? `${number(shown)} of ${counted(total)}.` : `${counted(total)}.`)
      + (lacking ? ` This page has no room for ${number(lacking)} of them; insights.xlsx has them all.` : "");
    more.textContent = `Show ${number(Math.min(found.length - shown, 10 * AT_A_TIME))} more`;
    more.hidden = shown === found.length;
  };
  status.setAttribute("role", "status");
  more.addEventListener("click", () => show(10 * AT_A_TIME));
  list.replaceChildren(status, quotes, more);
  show(atFirst);
}
