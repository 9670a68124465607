// One person's whole task in the console, in Chromium. Usage: node tasks.cjs TASK SCENE_AS_JSON
// Every page that a task stops at is checked by axe-core, in light on a desk and in dark on a phone.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const [task, scene] = [process.argv[2], JSON.parse(process.argv[3])];
const VIEWS = [["light", { width: 1280, height: 800 }], ["dark", { width: 390, height: 800 }]];
let page;

const field = (label) => page.getByLabel(label).filter({ visible: true });
const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
const follow = (name) => page.getByRole("link", { name }).first().click();
const unfold = (name) => page.locator("summary", { hasText: name }).first().click();
const go = (path) => page.goto(`${scene.url}/console/${path}`);
const menu = () => page.locator("header nav a").allTextContents();

async function sees(...texts) {
  for (const text of texts) await page.locator("body").getByText(text).filter({ visible: true }).first().waitFor();
  // Text can show before the styles and the script have arrived.
  await page.waitForLoadState();
  await page.locator("[data-load]").first().waitFor({ state: "detached" });
  for (const [colorScheme, size] of VIEWS.toReversed()) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await page.evaluate(`window.axe || (() => {${axe.source}})()`);
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), [], page.url());
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${page.url()} is too wide`);
    if (process.env.ANNALS_SCREENSHOTS) {
      const name = `${task}-${(await page.title()).replace(/\W+/g, "-")}${colorScheme}.png`;
      await page.screenshot({ path: `${process.env.ANNALS_SCREENSHOTS}/${name}`, fullPage: true });
    }
  }
  assert.equal(await page.locator("main img:not(.brand img), main script, main iframe").count(), 0, "markup took effect");
}

async function signIn(token) {
  await go("");
  await field("Your token").fill(token);
  await page.keyboard.press("Enter");
  await page.waitForURL("**/console");
}

async function atProvider(name) {
  await page.locator("#username").fill(name);
  await page.locator("#password").fill(scene.password);
  await page.keyboard.press("Enter");
  await page.waitForURL(`${scene.url}/**`);
}

async function signInAs(name) {
  await go("");
  await sees("Sign in");
  await follow("Sign in with your work account");
  await atProvider(name);
}

async function refused(path) {
  assert.equal((await go(path)).status(), 403);
  await sees("role may not do this");
}

async function download(click) {
  const [file] = await Promise.all([page.waitForEvent("download"), click()]);
  return fs.readFileSync(await file.path());
}

const tasks = {
  async staff() {
    await signInAs("ada");
    await sees("ada@example.com", "Messages over time");
    assert.deepEqual(await menu(), ["Overview", "Search", "Wiki"]);
    await go("search?q=budget");
    await sees("budget board", "budget sent");
    assert.ok(!(await page.content()).includes("direct</"));
    const cookies = await page.context().cookies(`${scene.url}/console`);
    await press("Sign out");
    await sees("Sign in with your work account");
    const cookie = cookies.map(({ name, value }) => `${name}=${value}`).join("; ");
    assert.equal((await fetch(`${scene.url}/console/search`, { headers: { cookie }, redirect: "manual" })).status, 303);

    // The provider still has her session, and asks for her password all the same.
    await follow("Sign in with your work account");
    await page.locator("#password").waitFor();
    await page.context().clearCookies();
    await signInAs("dana");
    await sees("dana@example.com", "compliance");
    await go("search?q=budget");
    await sees("budget direct");
    await go("audit/readers");
    await field("Or this conversation").fill("board");
    await press("Find who read them");
    await sees("First (UTC)");
    assert.deepEqual(await page.locator("td:first-child").allTextContents(), ["dana@example.com"]);
    await go("admin/accounts");
    await sees("ada@example.com", "Grants");
  },

  async misled() {
    const tamperings = [
      ["nonce differs", (url) => url.searchParams.set("nonce", "another")],
      ["another issuer", (url) => (url.hostname = "localhost")],
    ];
    for (const [cause, tamper] of tamperings) {
      await page.context().clearCookies();
      const sent = await page.request.get(`${scene.url}/console/sign-in/provider`, { maxRedirects: 0 });
      const url = new URL(sent.headers().location);
      tamper(url);
      await page.goto(url.href);
      await atProvider("ada");
      await sees(cause);
      await go("search");
      await sees("Sign in with your work account");
    }
  },

  async successor() {
    await signInAs("ada");
    await sees("belongs to another account");
  },

  async reader() {
    await go("");
    await sees("Sign in");
    await signIn(scene.reader);
    await sees("Messages over time", "As a table");
    assert.deepEqual(await menu(), ["Overview", "Search", "Wiki"]);
    await follow("Search");
    await field("Words or a question").fill("kumquat");
    await press("Search");
    await sees("<img src=x onerror=alert(1)>", "<i>Mallory</i>");
    assert.ok((await page.locator("mark").allTextContents()).includes("kumquat"));
    assert.ok(!(await page.content()).includes("quokka"));
    await follow("kumquat invoice");
    await sees("<script>alert(2)</script>");
    assert.match(String(await download(() => follow("<b>page.html"))), /<script>/);
    await follow("Search");
    await field("Words or a question").fill("Where is the kumquat delivery going?");
    await press("Ask");
    await sees("What was said", "loading dock");
    await follow("Wiki");
    await sees("Wikis");
    await field("Search the wiki").fill("kumquat delivery");
    await press("Find");
    await sees("Search the wiki");
    await page.locator(".result a").first().click();
    await sees("Linked from");
    await page.locator(".prose a.id").first().click();
    await sees("In the wiki");
    await unfold("Propose a correction");
    await field("What is true instead?").fill("It goes to the <u>side door</u>.");
    await press("Propose");
    await sees("waiting in the review queue");
    await refused("retention/policy");
    await press("Sign out");
    await go("search");
    assert.match(page.url(), /sign-in/);
  },

  async officer() {
    await signIn(scene.compliance);
    await sees("Nothing falls due");
    await go("wiki/review");
    await sees("<u>side door</u>");
    await press("Publish");
    await sees("Nothing is waiting");
    await follow("Retention");
    await sees("Nothing is due");
    await follow("Policy");
    const policy = 'grace = "30 days"\n[[rule]]\nname = "old"\nconversations = ["lunch"]\ndelete_after = "1 year"\n';
    await field("The policy, in TOML").fill(policy.replace("delete_after", "delete_aftr"));
    await press("Show its effect");
    await sees("Line 5", "did you mean");
    await field("The policy, in TOML").fill(policy);
    await press("Show its effect");
    await sees("Under this policy");
    await unfold("As a table");
    assert.deepEqual((await page.locator("details tbody td").allTextContents()).slice(0, 4), ["0", "2", "2", "0"]);
    await field("Reason").fill("the schedule");
    await press("Save this policy");
    await sees("Version 1 is in force", "lunch");
    await field("Reason").fill("monthly run");
    await press("Apply this plan");
    await sees("Tombstoned 2, purged 0");
    await follow("Open the bin");
    await sees("30 days left");
    await page.getByRole("button", { name: /^Restore m/ }).first().click();
    await sees("Restored 1 message");
    await page.locator("td a.id").click();
    await field("Reason").fill("a look");
    await press("Read, with a record");
    await sees("This read is in the audit trail", "soup");
    await go("retention/holds");
    await field("Name of the hold").fill("case-7");
    await field("Reason").fill("a dispute");
    await field("Conversation").fill("boardroom");
    await press("Place the hold");
    await sees("case-7 now keeps 1 message");
    await go("admin/people");
    await sees("Zed");
    await follow("Erase Zed");
    await sees("No erasure has been requested");
    await press("Show what it would take");
    await sees("would be masked in 1 other message", "It purges 1 message.");
    await page.goBack();
    await field("Quotes and forwards").selectOption("destroy");
    await press("Show what it would take");
    await sees("held by case-7", "This cannot be undone.", "It purges 1 message, and redacts 1 quote");
    await field("reference").fill("request 17");
    await field("cannot be undone").check();
    await press("Erase this person");
    await sees("Purged 1 message");
    await follow(/^Receipt \d/);
    await sees("case-7");
    await go("retention/erasure");
    await sees("withheld");
    await follow("Exports");
    await sees("Nothing has been exported");
    await field("Conversation").fill("ops");
    await field("Reason").fill("for counsel");
    await press("Preview");
    await sees("It would hold");
    assert.match(String(await download(() => press("Download"))), /^PK.*manifest/s);
    await refused("admin/tokens");
  },

  async auditor() {
    await signIn(scene.auditor);
    await sees("Last verified");
    assert.deepEqual(await menu(), ["Overview", "Audit"]);
    await follow("Audit");
    await sees("placed the hold “case-7”", "opened an erasure request");
    await field("Action").selectOption("hold_add");
    await press("Filter");
    await sees("a dispute");
    assert.match(await page.locator("tbody").innerText(), /^[^\n]*compliance \(token\) placed the hold[^\n]*\s*$/);
    await follow("Evidence");
    await sees("Checkpoint and key");
    const checkpoint = String(await download(() => follow("Download a checkpoint")));
    await field("Message id").fill(scene.message);
    assert.match(String(await download(() => press("Download the proof"))), /tlog-proof/);
    assert.match(String(await download(() => press("Download the trail as CSV"))), /^PK/);
    await field("A checkpoint that you kept").fill(checkpoint);
    await press("Verify now");
    await sees("The archive is intact");
    await go("audit/receipts");
    await sees("erasure");
    await follow("Views");
    await sees("Events behind");
    await follow("Overview");
    await sees("intact");
    await refused(`message?id=${scene.message}`);
  },

  async admin() {
    await page.goto(scene.link);
    await follow("Import");
    await sees("One file of up to");
    const line = { id: "1", conversation: "new", author: "Ada", sent_at: "2026-03-01T12:00:00Z", text: "numbat" };
    const buffer = Buffer.from(`${JSON.stringify(line)}\nbroken\n`);
    await page.locator("input[type=file]").setInputFiles({ name: "chat.jsonl", mimeType: "text/plain", buffer });
    await press("Import");
    await sees("The import is done", "chat.jsonl, line 2");
    await go("audit/views");
    await press("Replay and compare");
    await sees("The replay equals the live views");
    await go("wiki/lint");
    await sees("Checked now");
    await follow("Admin");
    await sees("No live source is connected");
    await press("Write its settings");
    await sees("What to do next");
    await go("admin/tokens");
    await field("Whose is it?").fill("Bo");
    await press("Make the token");
    await sees("cannot be shown again");
    await follow("Back to the tokens");
    await sees("Revoke…");
  },
};

async function main() {
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--no-proxy-server"];
  const browser = await chromium.launch({ executablePath: process.env.ANNALS_CHROMIUM ?? "/usr/bin/chromium", args });
  const trouble = [];
  try {
    page = await browser.newPage();
    page.setDefaultTimeout(90_000);
    page.on("dialog", (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
    page.on("pageerror", (error) => trouble.push(error.message));
    page.on("console", (line) => line.text().includes("Content Security Policy") && trouble.push(line.text()));
    const known = [scene.url, scene.provider, scene.provider?.replace("127.0.0.1", "localhost")].filter(Boolean);
    page.on("request", (request) => known.some((url) => request.url().startsWith(url)) || trouble.push(request.url()));
    await tasks[task]();
    assert.deepEqual(trouble, []);
  } catch (error) {
    console.error(task, error, page.url(), await page.locator("body").innerText());
    process.exitCode = 1;
  } finally {
    await browser.close();
  }
}

void main();
