import { styleText } from 'node:util';
import type { Log, LogFields } from '../log/log.ts';
import { timestamp } from '../util/duration.ts';
import { oneLine, plainText } from '../util/text.ts';

const colours = { info: 'green', warn: 'yellow', error: 'red' } as const;

/** One line for each entry, on standard error. */
export function terminalLog(): Log {
  const at =
    (level: keyof Log) =>
    (message: string, { cluster, release, ...fields }: LogFields = {}): void => {
      const details = Object.entries(fields).flatMap(([name, value]) =>
        value === undefined ? [] : `${name}=${JSON.stringify(value)}`,
      );
      const text = plainText(
        oneLine([cluster && `[${cluster}]`, release, message, ...details].filter(Boolean).join(' ')),
      );
      const label = styleText(colours[level], level.toUpperCase().padEnd(5), { stream: process.stderr });
      process.stderr.write(`${timestamp()} ${label} ${text}\n`);
    };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}
