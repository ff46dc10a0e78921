"""The HTML page, in a real browser."""

import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from harness import DATA, kernel

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


def evaluate(ptxlab, page, script):
    """What the script returns when it runs after the page's own."""
    probe = f"<script>document.body.textContent = encodeURIComponent(JSON.stringify((() => {{ {script} }})()))</script>"
    path = ptxlab.folder / ptxlab.write("probe.html", page.replace("</body>", probe + "</body>"))
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={ptxlab.folder}/profile",
    ]
    dom = subprocess.run(
        ["chromium", *options, "--dump-dom", path.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    encoded = re.search(r"<body>([^<]*)", dom.stdout)[1].strip()
    return json.loads(re.sub(r"%(..)", lambda match: chr(int(match[1], 16)), encoded))


def test_pointing_lights_up_code_and_source_stays_text(ptxlab):
    hostile = "</div></script><img src=x onerror=\"document.title='run'\">"
    source = ptxlab.write("<b>.cu", kernel("k", f"out[i] = in[i] / 2;  // {hostile}"))
    page = ptxlab.run("explain", source, "--arch", "sm_90", "--html", "-").stdout
    assert not re.search(r'(src|href)="', page)
    found = evaluate(
        ptxlab,
        page,
        """const point = (words) => [...document.querySelectorAll('.lines div')]
             .find((row) => row.textContent.includes(words)).dispatchEvent(
               new MouseEvent('mouseover', {bubbles: true}));
           point('in[i] / 2');
           const lit = [...document.querySelectorAll('.lit')].map((row) => row.textContent).join('|');
           point('LEA.HI');
           return {lit, hint: document.querySelector('.hint').textContent, title: document.title,
                   foreign: document.querySelectorAll('img, b').length,
                   charts: document.querySelectorAll('svg').length};""",
    )
    assert all(words in found["lit"] for words in (hostile, "shr.s32", "LEA.HI")) and "S2R" not in found["lit"]
    assert "the sign bit" in found["hint"]
    assert (found["title"], found["foreign"], found["charts"]) == ("ptxlab explain <b>.cu", 0, 2)


def test_charts_save_as_svg(ptxlab):
    page = ptxlab.run("report", DATA / "result_format_1.json", "--html", "-").stdout
    saved = evaluate(
        ptxlab,
        page,
        """const saved = [];
           const Original = Blob;
           Blob = function (parts, type) { saved.push(parts[0]); return new Original(parts, type); };
           HTMLAnchorElement.prototype.click = function () { saved.push(this.download); };
           for (const button of document.querySelectorAll('button')) button.click();
           return saved;""",
    )
    assert saved[1::2] == ["time-of-a-launch.svg", "change-in-time-with-its-interval.svg"]
    assert len(ElementTree.fromstring(saved[0]).findall(".//{http://www.w3.org/2000/svg}circle")) == 9
