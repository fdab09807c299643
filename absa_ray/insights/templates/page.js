// The list that a number opens is an entry of the browser's history, so Back closes it.
const dialog = document.querySelector("dialog"), form = document.querySelector("#search form");
let leaving = false, pressedOutside = false, openedByClick = false;

function title({ problem, topic, label, word, unheard, group, beyond, first, last, row, words }) {
  const period = first && last ? [...new Set([first, last])].map(monthName).join(" to ")
    : first ? `since ${monthName(first)}` : last && `until ${monthName(last)}`;
  const parts = [problem, topic, label, word && `“${word}”`, unheard && "low-rated, with no complaint heard", group];
  parts.push(beyond && "smaller groups", period, row && `Row ${row}`, words?.length && `with “${words.join(" ")}”`);
  return parts.filter(Boolean).join(" · ") || "All reviews";
}

function showState() {
  leaving = false;
  if (!history.state?.query) return dialog.close();
  const { query, total } = history.state;
  dialog.querySelector("h2").textContent = title(query);
  showList(dialog.querySelector(".list"), matches(query), query, total);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function leave() {
  if (leaving || !history.state?.query) return;
  leaving = true;
  history.back();
}

function search() {
  const { words, show, ...filters } = Object.fromEntries(new FormData(form));
  const query = { ...filters, words: fold(words).split(/\s+/).filter(Boolean), unheard: show === "unheard" };
  const found = matches({ ...query, label: show === "complaints" && "negative" }), counts = new Map();
  for (const { problem, rankInProblem } of found.flatMap(({ review }) => review.mentions)) {
    if (rankInProblem !== null && !["other", "overall"].includes(problem)) counts.set(problem, (counts.get(problem) ?? 0) + 1);
  }
  const commonest = [...counts].sort((one, other) => other[1] - one[1]).slice(0, 8).map(([problem, count]) => {
    const button = element("button", "word", `${problem} `, element("small", "", number(count)));
    Object.assign(button.dataset, { query: JSON.stringify({ ...query, problem }), reviews: count });
    return button;
  });
  const partly = reviews.length < data.total ? `Only the ${counted(reviews.length)} on this page are searched and counted here. ` : "";
  document.querySelector("#search .among").replaceChildren(partly, commonest.length ? "Their commonest problems: " : "", ...commonest);
  showList(document.querySelector("#search .list"), found, query, found.length, 10);
}

// The second click of a double click would land on the list that the first has opened, or outside it.
addEventListener("mousedown", (event) => {
  pressedOutside = event.target === dialog;
  openedByClick &&= event.detail > 1;
  if (openedByClick) event.preventDefault();
}, true);
addEventListener("click", (event) => {
  if (openedByClick && event.detail > 1) event.stopPropagation();
}, true);

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-query]");
  const selecting = !event.target.closest("button") && !getSelection().isCollapsed;
  if (opener && !selecting) {
    event.preventDefault();
    history.pushState({ query: JSON.parse(opener.dataset.query), total: Number(opener.dataset.reviews) }, "");
    openedByClick = true;
    showState();
  } else if (event.target.closest("dialog header button") || (event.target === dialog && pressedOutside)) {
    leave();
  }
});
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  leave();
});
addEventListener("popstate", showState);

const months = [...new Set(reviews.map((one) => one.month).filter(Boolean))].sort();
const groups = Object.values(data.groups).sort(new Intl.Collator("en", { numeric: true }).compare);
for (const month of months) for (const name of ["first", "last"]) form.elements[name].add(new Option(monthName(month), month));
for (const group of groups) form.elements.group.add(new Option(group, group));
form.addEventListener("input", search);
form.addEventListener("submit", (event) => event.preventDefault());
search();
showState();
