// Writes the tables of month names, weekdays and times of day that the importers read dates with, from the
// Unicode CLDR data inside Node. Run it from the project's root: node scripts/calendar-words.mjs
// @ts-check
import { writeFileSync } from "node:fs";

const FOLDER = "connectors/import/src/calendar";
const ALPHABET = [..."abcdefghijklmnopqrstuvwxyz"];
/** All that have a two-letter code, since one that is missing may be half understood as its neighbour. */
const LANGUAGES = ALPHABET.flatMap((first) => ALPHABET.map((second) => first + second));
const VARIANTS = "fil ar-DZ ar-MA ar-SY de-AT es-MX es-PE fr-CA pt-PT sr-Latn zh-HK zh-TW".split(" ");
// Ewe sets its word for "afternoon" apart from the clock, where we would miss it.
const LOCALES = Intl.DateTimeFormat.supportedLocalesOf([...LANGUAGES, ...VARIANTS]).filter((locale) => locale !== "ee");

/** Forms of earlier CLDR releases, which older phones and exports use. @type {[string, string][]} */
const EARLIER_AM_PM = [
  ["오전", "오후"], ["vorm.", "nachm."], ["дп", "пп"], ["पूर्वाह्न", "अपराह्न"], ["পূর্বাহ্ণ", "অপরাহ্ণ"],
  ["முற்பகல்", "பிற்பகல்"], ["пр.об.", "сл.об."], ["म.पू.", "म.उ."], ["לפנה״צ", "אחה״צ"],
];

/** @type {(length: number) => number[]} */
const upTo = (length) => [...Array(length).keys()];

/** @type {(locale: string, options: Intl.DateTimeFormatOptions, time: number, type: string) => string} */
const part = (locale, options, time, type) =>
  new Intl.DateTimeFormat(locale, { timeZone: "UTC", calendar: "gregory", ...options })
    .formatToParts(time)
    .find((found) => found.type === type)?.value ?? "";

/** The letters of a word, as `calendar::letters` gives them. @type {(word: string) => string} */
const letters = (word) => word.toLowerCase().replace(/[\s\p{Cf}!-/:-@[-`{-~،]/gu, "");

/** Every form of one name, without those that are written with digits. @type {(forms: string[]) => string} */
const either = (forms) => [...new Set(forms.filter((form) => !/\p{Nd}/u.test(form)).map(letters))].join("|");

/** @type {(locale: string) => string} */
function language(locale) {
  /** @type {(time: number, type: string) => string} */
  const name = (time, type) =>
    either([part(locale, { dateStyle: "full" }, time, type), part(locale, { [type]: "long" }, time, type)]);
  const numbered = /\p{Nd}/u.test(part(locale, { dateStyle: "full" }, 0, "month"));
  const months = upTo(12).map((month) => (numbered ? "" : name(Date.UTC(2024, month, 14), "month")));
  const weekdays = upTo(7).map((day) => name(Date.UTC(2024, 0, 1 + day), "weekday"));
  return `${months.join(" ")}\t${weekdays.join(" ")}`;
}

/** @type {Map<string, Set<number>>} */
const periods = new Map();
for (const hour of upTo(24)) {
  const time = Date.UTC(2024, 0, 1, hour, 30);
  /** @type {Intl.DateTimeFormatOptions[]} */
  const styles = [{ timeStyle: "long" }, { hour: "numeric" }, { hour: "numeric", dayPeriod: "short" }, { hour: "numeric", dayPeriod: "long" }];
  const words = LOCALES.flatMap((locale) => styles.map((style) => part(locale, { ...style, hour12: true }, time, "dayPeriod")));
  for (const word of [...words, ...EARLIER_AM_PM.map((pair) => pair[hour < 12 ? 0 : 1])].map(letters).filter(Boolean)) {
    periods.set(word, (periods.get(word) ?? new Set()).add(hour));
  }
}

const credit = `# From Unicode CLDR ${process.versions.cldr} (Unicode License v3), written by scripts/calendar-words.mjs.\n`;
/** @type {Map<string, string>} */
const languages = new Map(LOCALES.toReversed().map((locale) => [language(locale), locale]));
const rows = [...languages].map(([names, locale]) => `${locale}\t${names}\n`).sort();
writeFileSync(`${FOLDER}/languages.tsv`, `${credit}# Language, months from January, weekdays from Monday.\n${rows.join("")}`);
const hours = [...periods].map(([word, set]) => `${word}\t${upTo(24).map((hour) => (set.has(hour) ? "x" : ".")).join("")}\n`).sort();
writeFileSync(`${FOLDER}/day_periods.tsv`, `${credit}# A word, and which hours of the day it covers.\n${hours.join("")}`);
