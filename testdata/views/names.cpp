// Names and a source line that would be markup if a page did not keep them as text.
#include <utility>
#include <vector>

template <class T> struct script {
    T first_item;
    long count;
};

using Pairs = std::vector<std::pair<int, int>>;

[[gnu::noinline]] long total(const Pairs &pairs, const script<script<int>> &tag)
{
    return pairs.size() + tag.count; /* </script><!--<script><img id="leak" src="x"> */
}

int main(int argc, char **)
{
    return total(Pairs(argc), {{argc, argc}, argc});
}
