// Runs before MLflow's own code. The browser tests hold us to what it assumes of that.
(() => {
  // Or a new browser opens on the pages for GenAI traces, with a third of the screen given to the Assistant.
  const firstChoices = {
    "mlflow.workflowType_v1": '"machine_learning"',
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",
  };
  for (const [key, value] of Object.entries(firstChoices)) {
    if (localStorage.getItem(key) === null) localStorage.setItem(key, value);
  }

  const VIEW = "viewStateShareKey", TRIALS = "orch-trials";
  const FILTERS = ["searchFilter", "orderByKey", "orderByAsc", "startTime", "lifecycleFilter", "modelVersionFilter", "datasetsFilter"];
  const place = () => {
    const [path, query] = location.hash.split("?");
    return { path, query: new URLSearchParams(query), experiment: path.match(/^#\/experiments\/(\d+)(\/runs)?$/)?.[1] };
  };

  // MLflow adds a view's filters to the address, and then ignores the view of an address that has them.
  const restoreView = () => {
    const { path, query } = place();
    if (!query.get(VIEW)?.startsWith("orch-")) return;
    FILTERS.forEach(name => query.delete(name));
    history.replaceState(history.state, "", `${path}?${query}`);
  };

  // A study that is opened by its name shows its trials.
  let entered;
  const openTrials = async () => {
    const { query, experiment } = place(), before = entered;
    entered = experiment;
    if (!experiment || experiment === before || query.has(VIEW) || query.has("searchFilter")) return;
    const reply = await (await fetch(`ajax-api/2.0/mlflow/experiments/get?experiment_id=${experiment}`)).json();
    if (place().experiment === experiment && reply.experiment?.tags?.some(tag => tag.key.endsWith(`.${TRIALS}`))) {
      location.replace(`#/experiments/${experiment}/runs?workflowType=machine_learning&${VIEW}=${TRIALS}`);
    }
  };

  const pushState = history.pushState.bind(history);
  history.pushState = (...given) => { pushState(...given); openTrials(); };
  const arrive = () => { restoreView(); openTrials(); };
  addEventListener("popstate", arrive);
  arrive();
})();
