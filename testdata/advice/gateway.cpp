// A gateway with one thread for each direction. The threads share no counter, but their counters
// share a cache line.
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>

namespace net {

struct Device {
    virtual ~Device() = default;
    int index = 0;
};

struct Link : Device {
    std::uint32_t mtu;
    std::atomic<std::uint64_t> received;
    std::atomic<std::uint64_t> sent;
    std::string name;
    std::string driver;
};

std::uint32_t frame_length(std::uint64_t frame) { return 64 + (frame * 0x9e3779b97f4a7c15 >> 53); }

[[gnu::noinline]] void receive(Link &link, std::uint64_t frames) {
    for (std::uint64_t frame = 0; frame < frames; frame++)
        link.received += std::min(frame_length(frame), link.mtu);
}

[[gnu::noinline]] void send(Link &link, std::uint64_t frames) {
    for (std::uint64_t frame = 0; frame < frames; frame++)
        link.sent += std::min(frame_length(~frame), link.mtu);
}

}  // namespace net

int main(int argc, char **argv) {
    std::uint64_t frames = (argc > 1 ? std::atoll(argv[1]) : 40) * 1000000;
    auto link = std::make_unique<net::Link>();
    link->name = "uplink";
    link->mtu = 1500;
    std::thread receiver(net::receive, std::ref(*link), frames);
    std::thread sender(net::send, std::ref(*link), frames);
    receiver.join();
    sender.join();
    std::printf("%s: %lu bytes in, %lu out\n", link->name.c_str(), link->received.load(), link->sent.load());
}
