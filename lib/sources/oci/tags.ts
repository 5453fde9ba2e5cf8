import { runInNewContext } from 'node:vm';
import { messageOf } from '../../failures/failure.ts';
import { permanent } from '../errors.ts';
import { bestVersions, isFullVersion } from '../versions.ts';

const filterTimeout = 500;

function filterTags(tags: string[], filter: string): string[] {
  const [, flags = '', source = ''] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(filter.replaceAll('(?P<', '(?<')) ?? [];
  try {
    // A time limit is the only defence against a pattern that backtracks for ever, and only `vm` has one.
    const context = { tags, pattern: new RegExp(source, flags) };
    return runInNewContext('tags.filter((tag) => pattern.test(tag))', context, { timeout: filterTimeout }) as string[];
  } catch (error) {
    throw permanent(`semverFilter ${JSON.stringify(filter)} cannot be used: ${messageOf(error)}`);
  }
}

export function pickTag(tags: string[], range: string | undefined, filter: string | undefined, of: string): string {
  const candidates = (filter ? filterTags(tags, filter) : tags)
    .map((tag) => ({ tag, version: tag.replaceAll('_', '+') }))
    .filter(({ version }) => version === range || isFullVersion(version));
  return bestVersions(candidates, range, filter ? `${of}, under its semverFilter,` : of)[0].tag;
}
