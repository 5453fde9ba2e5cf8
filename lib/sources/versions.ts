import { permanent } from './errors.ts';

/** A version as Helm reads it: the `v`, the minor and the patch number are optional. */
export interface Version {
  numbers: bigint[];
  prerelease: string;
}

const identifiers = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`;
const suffixes = String.raw`(?:-(${identifiers}))?(?:\+${identifiers})?`;
const versionPattern = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${suffixes}$`);
const part = String.raw`(\d+|[xX*])`;
const termPattern = new RegExp(
  String.raw`^(!=|[<>]=?|=[<>]?|~>?|\^)?v?${part}(?:\.${part})?(?:\.${part})?${suffixes}$`,
);
const longestRange = 512;

export function parseVersion(text: string): Version | undefined {
  const match = versionPattern.exec(text);
  if (!match) return undefined;
  return { numbers: [1, 2, 3].map((group) => BigInt(match[group] ?? 0)), prerelease: match[4] ?? '' };
}

/** Whether a tag counts as a version when a range is matched: `v1.2.3` does, `1.2` and `20240101` do not. */
export function isFullVersion(text: string): boolean {
  return /^v?\d+\.\d+\.\d/.test(text) && versionPattern.test(text);
}

/** As Flux writes it: normalised, and with any earlier build metadata replaced. */
export function withBuildMetadata({ numbers, prerelease }: Version, metadata: string): string {
  return `${numbers.join('.')}${prerelease && `-${prerelease}`}+${metadata}`;
}

const order = <T>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : 0);

function compareIdentifiers(a: string, b: string): number {
  const [aIsNumber, bIsNumber] = [/^\d+$/.test(a), /^\d+$/.test(b)];
  if (aIsNumber && bIsNumber) return order(BigInt(a), BigInt(b));
  return order(bIsNumber, aIsNumber) || order(a, b);
}

function comparePrereleases(a: string, b: string): number {
  if (!a || !b) return order(!a, !b);
  const [left, right] = [a.split('.'), b.split('.')];
  const differences = left.slice(0, right.length).map((name, index) => compareIdentifiers(name, right[index] ?? ''));
  return differences.find(Boolean) ?? order(left.length, right.length);
}

function compareNumbers(a: Version, b: Version, count: number): number {
  const differences = a.numbers.slice(0, count).map((number, index) => order(number, b.numbers[index]));
  return differences.find(Boolean) ?? 0;
}

export function compareVersions(a: Version, b: Version): number {
  return compareNumbers(a, b, 3) || comparePrereleases(a.prerelease, b.prerelease);
}

interface Term {
  operator: string;
  bound: Version;
  /** How many numbers stand before the first wildcard or the end. */
  given: number;
}

function parseTerm(text: string): Term | undefined {
  const match = termPattern.exec(text);
  if (!match) return undefined;
  const parts = [match[2], match[3], match[4]];
  const given = [...parts, undefined].findIndex((number) => !/^\d/.test(number ?? ''));
  const numbers = parts.map((number, index) => BigInt(index < given ? (number ?? 0) : 0));
  return { operator: match[1] ?? '=', bound: { numbers, prerelease: match[5] ?? '' }, given };
}

function holds({ operator, bound, given }: Term, version: Version): boolean {
  const exactly = compareVersions(version, bound);
  const shares = (count: number): boolean => compareNumbers(version, bound, count) === 0;
  const tilde = (): boolean => {
    const takesAll = given % 3 === 0 && bound.numbers.every((number) => number === 0n);
    return exactly >= 0 && (takesAll || shares(Math.min(given, 2)));
  };
  switch (operator) {
    case '<':
      return exactly < 0;
    case '>=':
    case '=>':
      return exactly >= 0;
    case '>':
      return (given % 3 === 0 ? exactly : compareNumbers(version, bound, given)) > 0;
    case '<=':
    case '=<':
      return (given === 3 ? exactly : compareNumbers(version, bound, given || 2)) <= 0;
    case '!=':
      if (given % 3 === 0) return exactly !== 0;
      return !shares(given) || (given === 2 && version.prerelease !== bound.prerelease);
    case '^': {
      const firstAboveZero = bound.numbers.findIndex((number) => number > 0n) + 1;
      return exactly >= 0 && shares(firstAboveZero || given || 3);
    }
    case '=':
      return given === 3 ? exactly === 0 : tilde();
    default:
      return tilde();
  }
}

function alternativesOf(range: string): Term[][] {
  if (range.length > longestRange) throw permanent(`the version range is longer than ${longestRange} characters`);
  return range.split('||').map((alternative) =>
    alternative
      .replace(/([^\s,]+)\s+-\s+([^\s,]+)/g, '>=$1 <=$2')
      .replace(/([=<>~^])\s+/g, '$1')
      .trim()
      .split(/\s*,\s*|\s+/)
      .map((text) => {
        const term = parseTerm(text);
        if (!term) throw permanent(`${JSON.stringify(range)} is neither a version nor a semver range`);
        return term;
      }),
  );
}

const namesPrerelease = (terms: Term[]): boolean => terms.some(({ bound }) => bound.prerelease);

/** Reads a range as Helm does. npm's reading differs in commas, `!=`, partial versions and prereleases. */
export function parseRange(range: string): (version: Version) => boolean {
  const alternatives = alternativesOf(range);
  return (version) =>
    alternatives.some(
      (terms) => (!version.prerelease || namesPrerelease(terms)) && terms.every((term) => holds(term, version)),
    );
}

/** The end of a message about versions that miss a range, if one of them misses it only by being a prerelease. */
export function prereleaseNote(versions: string[], range: string | undefined): string {
  const stableOnly = alternativesOf(range || '*').filter((terms) => !namesPrerelease(terms));
  const near = versions.find((text) => {
    const version = parseVersion(text);
    const forms = version?.prerelease ? [version, { ...version, prerelease: '' }] : [];
    return forms.some((form) => stableOnly.some((terms) => terms.every((term) => holds(term, form))));
  });
  return near ? `; ${near} is a prerelease, and a range matches one only if it has a suffix such as -0` : '';
}

export function satisfies(text: string, range: string): boolean {
  const version = parseVersion(text);
  return text === range || (version !== undefined && parseRange(range || '*')(version));
}

/**
 * The candidate whose version is the very text of the range, else the newest within it. No range means any stable one.
 * Several come back, in the order given, if they differ only in build metadata.
 */
export function bestVersions<T extends { version: string }>(
  candidates: T[],
  range: string | undefined,
  of: string,
): [T, ...T[]] {
  const allows = parseRange(range || '*');
  const newestFirst = candidates
    .flatMap((candidate) => {
      const version = parseVersion(candidate.version);
      return version ? [{ candidate, version }] : [];
    })
    .sort((a, b) => compareVersions(b.version, a.version));
  const exact = newestFirst.find(({ candidate }) => candidate.version === range);
  if (exact) return [exact.candidate];
  const best = newestFirst.find(({ version }) => allows(version));
  if (best) {
    const tied = newestFirst.filter((other) => other !== best && compareVersions(other.version, best.version) === 0);
    return [best.candidate, ...tied.map(({ candidate }) => candidate)];
  }
  const versions = newestFirst.map(({ candidate }) => candidate.version);
  const lack = range ? `no version that matches ${JSON.stringify(range)}` : 'no stable version';
  const has = versions.length > 0 ? `the newest are ${versions.slice(0, 5).join(', ')}` : 'it has none';
  throw permanent(`${of} has ${lack}; ${has}${prereleaseNote(versions, range)}`);
}
