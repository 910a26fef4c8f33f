// --html and the options that go with it.
#pragma once

#include "commands/report_options.h"

namespace d4r {

ReportFormat html_format();

}  // namespace d4r
