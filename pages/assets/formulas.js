// st.html removes MathML, so each formula arrives in an attribute, already sanitised.
// An observer runs before the browser paints, so a live answer does not flicker.
if (!window.formulaObserver) {
  const setFormulas = () => {
    for (const formula of document.querySelectorAll(".prose .formula[data-mathml]")) {
      const mathml = decodeURIComponent(formula.dataset.mathml);
      delete formula.dataset.mathml;
      formula.innerHTML = mathml;
    }
  };
  window.formulaObserver = new MutationObserver(setFormulas);
  window.formulaObserver.observe(document.body, { childList: true, subtree: true });
  setFormulas();
}
