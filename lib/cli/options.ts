import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../util/duration.ts';
import { parseSettings, type Settings, settingsSchema } from '../settings/settings.ts';

export interface GlobalOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  systemNamespace?: string;
}

type SettingName = keyof Settings;

export function addGlobalOptions(program: Command): void {
  program
    .option('--kubeconfig <file>', 'the kubeconfig to use, in place of KUBECONFIG')
    .option('--context <name>', 'the kubeconfig context to use')
    .option('-n, --namespace <name>', "the resource's namespace (default: the context's)");
  addSettings(program, ['systemNamespace']);
}

export function flagOf(setting: string): string {
  return `--${setting.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** Adds a flag for each setting. By default, for all that are not global. */
export function addSettings(command: Command, names?: SettingName[]): Command {
  const all = Object.keys(settingsSchema.shape) as SettingName[];
  for (const name of names ?? all.filter((setting) => setting !== 'systemNamespace')) {
    const { description, value, fallback } = settingsSchema.shape[name].meta() as Record<string, string | undefined>;
    const flags = value ? `${flagOf(name)} <${value}>` : flagOf(name);
    const option = new Option(flags, fallback ? `${description} (default: ${fallback})` : description);
    // Commander would read a flag that starts with "no-" as the opposite of another.
    option.negate = false;
    command.addOption(value === 'number' ? option.argParser(wholeNumber) : option);
  }
  return command;
}

/** The settings that a command's flags give, with defaults for the rest. */
export function settingsOf(command: Command): Settings {
  const given = Object.entries(command.optsWithGlobals()).filter(([name]) => name in settingsSchema.shape);
  return parseSettings(Object.fromEntries(given), flagOf);
}

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

export function timeoutOption(): Option {
  return new Option('--timeout <duration>', 'how long to wait').default(10 * 60_000, '10m').argParser((text) => {
    const ms = parseDuration(text);
    if (ms === undefined) throw new InvalidArgumentError('It must be a duration such as 90s or 5m.');
    return ms;
  });
}
