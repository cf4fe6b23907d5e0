// Makes each prepared view the user's own, so that it keeps their changes, and shortens long numbers in tables.
//
// MLflow saves nothing while it shows a shared view. Otherwise it keeps the filter and the sort in the address, and
// one layout for each experiment in localStorage. So this takes the shared view's key out of the address, puts
// `orchView` in its place, and answers MLflow's reads and writes of the layout with those of that view.
//
// It runs before MLflow's own code. The browser tests hold us to what it assumes of that.
(() => {
  const SHARED_VIEW = "viewStateShareKey", OWN_VIEW = "orchView", TRIALS = "orch-trials";
  const VIEW_TAG = "mlflow.sharedViewState.";
  const CHART_VIEW = /^orch-(settings|curves)-/;
  const LAYOUT_KEY = /^MLflowLocalStorage-[\d.]+-ExperimentPage-\["(\d+)"\]-ReactComponentState$/;
  const FILTER_AND_SORT = [
    "searchFilter", "orderByKey", "orderByAsc", "startTime", "lifecycleFilter", "modelVersionFilter", "datasetsFilter",
  ];
  const { getItem, setItem } = Storage.prototype;
  const read = key => JSON.parse(getItem.call(localStorage, key));
  const write = (key, value) => setItem.call(localStorage, key, JSON.stringify(value));

  // Without these, a new browser opens on the pages for GenAI traces, and gives a third of the screen to the Assistant.
  const firstChoices = { "mlflow.workflowType_v1": "machine_learning", "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": true };
  for (const [key, value] of Object.entries(firstChoices)) {
    if (localStorage.getItem(key) === null) write(key, value);
  }

  let study = null;  // the experiment whose runs are on the screen: its id, its prepared views, and its storage key
  let shownView = null;  // the id of the view that MLflow has loaded
  let isReloading = false;
  const openViewStyle = document.head.appendChild(document.createElement("style"));

  // Returns an experiment with its prepared views. It waits for the reply, since MLflow's read of the layout cannot.
  function fetchStudy(id) {
    const found = { id, views: {} };
    try {
      const request = new XMLHttpRequest();
      request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${id}`, false);
      request.send();
      const { experiment } = JSON.parse(request.responseText);
      found.key = `orch.${id}.${experiment.creation_time}`;  // another workspace on this port has the same ids
      for (const { key, value } of experiment.tags.filter(tag => tag.key.startsWith(`${VIEW_TAG}orch-`))) {
        const saved = JSON.parse(value);
        found.views[key.slice(VIEW_TAG.length)] = saved.state ? JSON.parse(saved.state) : saved;
      }
    } catch {
      // It has no tags, or cannot be read. MLflow deals with it in its own way.
    }
    return found;
  }

  // Only what the user has changed is stored, so the rest follows the prepared view as the study grows.
  const changesKey = view => `${study.key}.${view}`;
  const lastTableKey = () => `${study.key}.last`;  // the view that a click on the study's name opens
  const isShownLayout = (storage, key) => storage === localStorage && shownView && LAYOUT_KEY.exec(key)?.[1] === study.id;

  Storage.prototype.getItem = function (key) {
    if (!isShownLayout(this, key)) return getItem.call(this, key);
    return JSON.stringify({ ...study.views[shownView], ...read(changesKey(shownView)) });
  };

  Storage.prototype.setItem = function (key, value) {
    if (isReloading && LAYOUT_KEY.test(key)) return;
    if (!isShownLayout(this, key)) return setItem.call(this, key, value);
    const prepared = study.views[shownView];
    const differs = ([name, setting]) => JSON.stringify(setting) !== JSON.stringify(prepared[name]);
    write(changesKey(shownView), Object.fromEntries(Object.entries(JSON.parse(value)).filter(differs)));
  };

  // A link promises certain rows, so it resets the view's filter and sort. One to the open view resets everything.
  function resetView(view, query) {
    const changes = view === shownView ? {} : read(changesKey(view)) ?? {};
    for (const name of FILTER_AND_SORT) {
      delete changes[name];
      query.delete(name);
    }
    write(changesKey(view), changes);
    query.delete(SHARED_VIEW);
    if (CHART_VIEW.test(view)) query.set("compareRunsMode", "CHART");  // MLflow's menu leaves it out
  }

  // Decides which view the address stands for, and names it there. Returns whether MLflow has to load the page again.
  function followAddress() {
    const [path, queryText] = location.hash.split("?");
    const query = new URLSearchParams(queryText);
    const experimentId = path.match(/^#\/experiments\/(\d+)(\/runs)?\/?$/)?.[1];
    if (experimentId !== study?.id) shownView = null;
    if (!experimentId) {
      study = null;
      return false;
    }
    const linked = query.get(SHARED_VIEW);
    if (experimentId !== study?.id || linked?.startsWith("orch-")) study = fetchStudy(experimentId);
    const isPrepared = view => Object.hasOwn(study.views, view);
    if (!isPrepared(TRIALS)) return false;

    const view = [linked, query.get(OWN_VIEW), shownView, read(lastTableKey()), TRIALS].find(isPrepared);
    if (view === linked) resetView(view, query);
    query.set(OWN_VIEW, view);
    replaceState(history.state, "", `#/experiments/${experimentId}/runs?${query}`);
    if (!CHART_VIEW.test(view)) write(lastTableKey(), view);
    const link = `${SHARED_VIEW}=${CSS.escape(view)}`;
    openViewStyle.textContent = `a[href$="${link}"], a[href*="${link}&"] { font-weight: bold }`;

    const isStale = view === linked || (shownView !== null && view !== shownView);
    shownView = view;
    return isStale;
  }

  // MLflow reads the layout only when it first draws the runs, so a change of view needs a reload.
  function onNavigation(event) {
    if (!isReloading && followAddress()) {
      isReloading = true;
      location.reload();
    }
    if (isReloading) event?.stopImmediatePropagation();
  }

  const pushState = history.pushState.bind(history), replaceState = history.replaceState.bind(history);
  for (const [name, change] of Object.entries({ pushState, replaceState })) {
    history[name] = (...given) => {
      if (isReloading) return;
      change(...given);
      onNavigation();
    };
  }
  addEventListener("popstate", onNavigation);
  followAddress();

  // MLflow would open the links in the experiment's description in a new tab.
  addEventListener("click", event => event.target.closest?.('a[href^="#/experiments/"][href*="=orch-"]')?.removeAttribute("target"), true);

  // MLflow prints every digit of a number. The stored value stays exact, and so does the cell's tooltip.
  const LONG_NUMBER = /^-?\d+\.\d{7,}$/;
  function shortenNumbers(root) {
    const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    for (let text = root; text; text = texts.nextNode()) {
      if (text.nodeType !== Node.TEXT_NODE || !LONG_NUMBER.test(text.data)) continue;
      if (!text.parentElement?.closest('.ag-cell, [role="cell"], td')) continue;
      const number = Number(text.data);
      text.parentElement.title = text.data;
      text.data = Math.abs(number) >= 0.001 ? number.toFixed(4) : number.toExponential(2);
    }
  }
  new MutationObserver(changes => {
    for (const change of changes) (change.type === "childList" ? change.addedNodes : [change.target]).forEach(shortenNumbers);
  }).observe(document, { childList: true, characterData: true, subtree: true });
})();
