import type { Log, LogFields } from '../log/log.ts';
import { timestamp } from '../util/duration.ts';

/** One JSON object for each entry, on standard error, with the field names that the Lambda functions use. */
export function jsonLog(stream: { write(line: string): unknown } = process.stderr): Log {
  const at =
    (level: string) =>
    (message: string, fields: LogFields = {}): void => {
      stream.write(`${JSON.stringify({ timestamp: timestamp(), level, message, ...fields })}\n`);
    };
  return { info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}
