#ifndef PREWAL_ENV_CORE_OS_WORDS_H_
#define PREWAL_ENV_CORE_OS_WORDS_H_

#include <locale>
#include <sstream>
#include <string>

namespace prewal::core {

// For parsing the kernel's text. The host's locale may take a space between two
// numbers for a thousands separator.
inline std::istringstream WordsOf(const std::string& text) {
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  return words;
}

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_WORDS_H_
