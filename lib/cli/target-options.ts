import type { Command } from 'commander';
import { addSettings } from './options.ts';
import { type Format, outputOption } from './output.ts';

/** Parses a flag that may be repeated. */
export const collect = (text: string, earlier: string[] = []): string[] => [...earlier, text];

/** The settings that change what a resource renders to. A running helmq's are the defaults. */
export function addRenderSettings(command: Command): Command {
  return addSettings(command, [
    'watches',
    'defaultServiceAccount',
    'noCrossNamespaceRefs',
    'useHelm3Defaults',
    'disableChartDigestTracking',
    'renderTimeout',
    'renderMemoryMib',
  ]);
}

/** The arguments and flags of a command that takes releases by name or from files. */
export function addTargets(command: Command, ...formats: Format[]): Command {
  return addRenderSettings(
    command
      .argument('[name|path...]', 'a release as NAME or KIND/NAME, or a file, a folder or - for standard input')
      .option('-f, --filename <path>', 'a file, a folder or -, which is never taken for a name', collect)
      .addOption(outputOption(...formats)),
  );
}

export const clusterFlag = [
  '--cluster',
  'for files, use the cluster too: for lookup, .Capabilities and inputs that the files lack',
] as const;
