#pragma once

namespace ptxlab::report {

inline constexpr const char* page_style = R"css(
:root { color-scheme: light dark; --ink: #1f2328; --faint: #59636e; --paper: #fff; --panel: #f6f8fa; --rule: #d8dee4;
  --good: #1a7f37; --bad: #cf222e; --caution: #9a6700; --code: #0550ae; --lit: #fff1a8; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --faint: #9198a1; --paper: #0d1117; --panel: #151b23;
  --rule: #30363d; --good: #3fb950; --bad: #ff7b72; --caution: #d29922; --code: #79c0ff; --lit: #4a3f10; } }
body { margin: 0 auto; padding: 1rem 1.5rem 3rem; max-width: 76rem; font: 15px/1.5 system-ui, sans-serif;
  color: var(--ink); background: var(--paper); overflow-wrap: anywhere; }
h1 { font-size: 1rem; font-weight: 400; color: var(--faint); }
h2 { font-size: 1.2rem; font-weight: 400; margin-top: 2rem; padding-top: 1rem; border-top: 1px solid var(--rule);
  white-space: pre-wrap; }
h3 { font-size: 1rem; font-weight: 400; margin: 1.4rem 0 .4rem; }
code, pre, .lines { font: 13px/1.45 ui-monospace, monospace; }
.strong { font-weight: 600; } .dim { color: var(--faint); } .code { color: var(--code); }
.good { color: var(--good); } .bad { color: var(--bad); } .caution { color: var(--caution); }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .25rem 1rem; } dt { color: var(--faint); } dd { margin: 0; }
.wide { overflow-x: auto; margin: .8rem 0; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; vertical-align: top; overflow-wrap: normal; }
th { font-weight: 400; color: var(--faint); border-bottom: 1px solid var(--rule); }
.r { text-align: right; white-space: nowrap; }
pre, .lines { background: var(--panel); border: 1px solid var(--rule); border-radius: 6px; overflow: auto; margin: 0; }
pre { padding: .6rem .8rem; } figure { margin: .8rem 0; } figcaption, summary { color: var(--faint); }
.picture { display: inline-block; width: min(100%, 35rem); margin-right: 1rem; vertical-align: top; }
button { font: inherit; font-size: 12px; color: var(--faint); background: none; border: 1px solid var(--rule);
  border-radius: 4px; cursor: pointer; }
details { margin: .8rem 0; } summary { cursor: pointer; }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(18rem, 1fr)); gap: .6rem; }
.columns > div { min-width: 0; } .lines { height: 24rem; position: relative; }
.lines div { white-space: pre; padding: 0 .5rem; min-width: max-content; } .lines .lit { background: var(--lit); }
.lines i { display: inline-block; min-width: 3.2em; font-style: normal; color: var(--faint); user-select: none; }
.lines i:empty { min-width: 0; } .hint { min-height: 1.5em; margin: .3rem 0; color: var(--faint); }
)css";

inline constexpr const char* page_script = R"js(
for (const view of document.querySelectorAll('details')) {
  const light = (event) => {
    const row = event.target.closest('.lines div');
    if (!row) return;
    view.querySelector('.hint').textContent = row.title;
    for (const old of view.querySelectorAll('.lit')) old.classList.remove('lit');
    for (const column of view.querySelectorAll('.lines')) {
      const linked = column.querySelectorAll(`[data-link="${row.dataset.link}"]`);
      for (const other of linked) other.classList.add('lit');
      const isInSight = (line) => Math.abs(line.offsetTop - column.scrollTop - column.clientHeight / 2) < column.clientHeight / 2 - 10;
      if (linked.length && !column.contains(row) && ![...linked].some(isInSight))
        column.scrollTop = linked[0].offsetTop - column.clientHeight / 3;
    }
  };
  view.addEventListener('mouseover', light);
  view.addEventListener('focusin', light);
}
for (const button of document.querySelectorAll('.picture button')) {
  button.addEventListener('click', () => {
    const chart = button.parentElement.querySelector('svg');
    const link = document.createElement('a');
    link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(chart)], {type: 'image/svg+xml'}));
    link.download = chart.getAttribute('aria-label').toLowerCase().replace(/\W+/g, '-') + '.svg';
    link.click();
  });
}
)js";

}  // namespace ptxlab::report
