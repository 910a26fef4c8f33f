// The shapes of what viewer/*.cpp sends to the page. Figures come in the JSON report's own keys.

/**
 * @typedef {object} Index
 * @property {string} verdict  Empty where nothing was compared.
 * @property {string} reason
 * @property {RunHead[]} runs
 * @property {string[]} left_out
 *
 * @typedef {object} RunHead
 * @property {Record<string, any>} report  The JSON report without its launches.
 * @property {boolean} compared
 * @property {string} reference_name
 * @property {string} recorded_on
 *
 * @typedef {{symbol: string, name: string, short: string}} Kernel
 *
 * @typedef {[index: number, frame: number, kernel: number, verdict: string, wrong: number, psnr: ?number,
 *            share: ?number, seconds: ?number]} LaunchRow
 *
 * @typedef {object} TexelFormat
 * @property {string} name
 * @property {'unsigned' | 'signed' | 'floating' | 'unorm' | 'snorm'} kind
 * @property {number} bits
 * @property {number} channels
 * @property {{shift: number, bits: number}[]} fields  One for each channel of a packed format, else none.
 * @property {number} bytes
 *
 * @typedef {{offset: number, width: number, height: number, slices: number, row_pitch: number}} Level
 * @typedef {{format: TexelFormat, levels: Level[]}} ImageLayout
 *
 * @typedef {object} Resource
 * @property {number} id
 * @property {string} title
 * @property {string} route
 * @property {number} size
 * @property {?string} address
 * @property {boolean} changed
 * @property {?ImageLayout} image  For an array, or a buffer that a pitched texture reads.
 *
 * @typedef {object} Presented  What the program showed for a frame.
 * @property {number} frame
 * @property {string} title
 * @property {number} vulkan_format
 * @property {number} colour_space
 * @property {ImageLayout} image
 *
 * @typedef {object} Detail
 * @property {?Record<string, any>} result  The launch in the JSON report.
 * @property {?Record<string, any>} launch  The launch in `d4r-archive info --json`.
 * @property {Resource[]} resources
 * @property {?Presented} presented
 * @property {string[]} notes
 * @property {Stage[]} stages
 *
 * @typedef {object} Cells  A table of values on two sides, row after row.
 * @property {string} name
 * @property {?string} part  "64 of 256", where there were too many threads or rows for all.
 * @property {string[]} row_names
 * @property {string[]} column_names
 * @property {(?number)[]} ulps  0 where equal, -1 for a mismatch with no distance, null where a side has no value.
 * @property {(?string)[]} reference  Null where the value is missing or withheld.
 * @property {(?string)[]} replay
 * @property {?(?number)[]} magnitudes  Of the reference, unless withheld.
 *
 * @typedef {object} Stage
 * @property {string} name
 * @property {string} place
 * @property {string} verdict
 * @property {number} values
 * @property {number} differing
 * @property {string[]} notes
 *
 * @typedef {object} StageSample  One block's values at one execution of a stage.
 * @property {string[]} samples  The names of all that can be asked for.
 * @property {number} sample
 * @property {string[]} sides
 * @property {boolean} withheld
 * @property {Cells[]} tables
 *
 * @typedef {object} PatchPlace  With a step above 1, each sample is the worst pixel of its square.
 * @property {number} x
 * @property {number} y
 * @property {number} columns
 * @property {number} rows
 * @property {number} step
 *
 * @typedef {object} Excerpt  What a report holds of one resource.
 * @property {string} key
 * @property {string} [absent]  Why it holds nothing.
 * @property {string} [values]  The item with a buffer's differences.
 * @property {(PatchPlace & {item: string})[]} patches
 * @property {number} sides
 * @property {number} level
 * @property {number} slice
 *
 * @typedef {'before' | 'reference' | 'replay'} Side
 *
 * @typedef {object} Context  What every view of a launch is given.
 * @property {import('d4r/run.js').Run} run
 * @property {number} row
 * @property {Detail} detail
 * @property {AbortSignal} signal  Fires when the view is replaced.
 *
 * @typedef {Context & {resource: Resource, figures: Record<string, any>, sides: Side[], names: string[],
 *                      inspector: HTMLElement, tools: HTMLElement[]}} ResourceContext
 *
 * @typedef {Pick<ResourceContext, 'signal' | 'names' | 'inspector' | 'tools'>} PictureContext
 */

export {};
