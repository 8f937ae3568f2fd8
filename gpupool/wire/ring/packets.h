// Packets on a UNIX socket that carry descriptors, which is how a ring gets to its ends.
#pragma once
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_DESCRIPTORS 3

typedef union {
  struct cmsghdr header;
  char room[CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))];
} Rights;

// A negative descriptor is none.
static inline ssize_t packet_send(int socket, const void *bytes, size_t size, int descriptor) {
  Rights rights = {.room = {0}};
  struct msghdr packet = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
  if (descriptor >= 0) {
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof descriptor);
    packet.msg_control = &rights;
    packet.msg_controllen = CMSG_SPACE(sizeof descriptor);
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL));
}

static inline ssize_t packet_receive(int socket, void *bytes, size_t size, int descriptors[MAX_DESCRIPTORS],
                                     int *count) {
  Rights rights;
  struct msghdr packet = {.msg_iov = &(struct iovec){bytes, size},
                          .msg_iovlen = 1,
                          .msg_control = &rights,
                          .msg_controllen = CMSG_LEN(MAX_DESCRIPTORS * sizeof(int))};
  ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
  *count = received > 0 && CMSG_FIRSTHDR(&packet) ? (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
  memcpy(descriptors, CMSG_DATA(&rights.header), *count * sizeof(int));
  return received;
}
