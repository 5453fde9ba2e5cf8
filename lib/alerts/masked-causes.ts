// One bad value may reach some releases from a Secret and others in plain text. Their causes then differ only by its mask.
import { causeId, type DeadRelease } from '../inspect/cause-groups.ts';
import type { Stored } from './batches.ts';

interface Cause {
  group: string;
  event: string;
  release: DeadRelease;
  /** Each finds what stands where this cause has a mask. */
  masks: RegExp[];
}

// Every pair of them is compared.
const maxCauses = 50;

/** Puts notices in one group if their causes are the same but for masked values. Causes without masks stay apart. */
export function withMaskedCausesJoined(messages: Stored[]): Stored[] {
  const causes = new Map<string, Cause>();
  for (const message of messages) {
    if (message.type !== 'notice' || !message.subject || causes.has(message.group) || causes.size === maxCauses)
      continue;
    const { group, notice } = message;
    const release = message.subject as DeadRelease;
    causes.set(group, { group, event: notice.event, release, masks: masksIn(release.failure.cause) });
  }
  const families: [Cause, ...Cause[]][] = [];
  for (const cause of causes.values()) {
    const family = families.find((members) => members.every((member) => mayBeSame(member, cause)));
    if (family) family.push(cause);
    else families.push([cause]);
  }
  const joined = new Map(families.flatMap((family) => family.map(({ group }) => [group, family[0].group])));
  return messages.map((message) =>
    message.type === 'notice' ? { ...message, group: joined.get(message.group) ?? message.group } : message,
  );
}

/** A mask's place is known by the word before it and the character after it. */
function masksIn(cause: string): RegExp[] {
  const escaped = (text: string): string => text.replace(/\W/g, '\\$&');
  const places = cause.matchAll(/(\b\w{1,30}\W{0,4}?)\*\*\*(.?)/gs);
  const patterns = places.map(
    ([, before = '', after]) => `(?<=${escaped(before)}).+?(?=${after ? escaped(after) : '$'})`,
  );
  return [...new Set(patterns)].slice(0, 10).map((pattern) => new RegExp(pattern, 'g'));
}

function mayBeSame(a: Cause, b: Cause): boolean {
  const masks = [...a.masks, ...b.masks];
  const idOf = ({ release }: Cause): string => {
    const cause = masks.reduce((text, mask) => text.replace(mask, '***'), release.failure.cause);
    return causeId({ ...release, failure: { ...release.failure, cause } });
  };
  return a.event === b.event && masks.length > 0 && idOf(a) === idOf(b);
}
