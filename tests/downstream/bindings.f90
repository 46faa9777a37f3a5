! Calls types.pipe, compiled with --prefix my_, and names.pipe.
program bindings
  use, intrinsic :: iso_c_binding
  use sl_runtime
  use my_types_pipe
  use names_pipe
  implicit none
  type(c_ptr) :: ctx

  ctx = sl_context_create()
  call expect(len(sl_error(ctx)) == 0, "no error yet")
  call scalars()
  call element_types()
  call axis_order()
  call refusals()
  call records()
  call renamed()
  call expect(sl_sync(ctx) == SL_OK, "sl_sync")
  call sl_context_destroy(ctx)

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what//": "//sl_error(ctx)
  end subroutine

  subroutine ok(status)
    integer, intent(in) :: status
    call expect(status == SL_OK, "a call")
  end subroutine

  ! Half of -2 tells a signed type from an unsigned one.
  subroutine scalars()
    integer(c_int8_t) :: a, b
    integer(c_int16_t) :: c, d, half
    integer(c_int32_t) :: e, f
    integer(c_int64_t) :: g, h
    logical(c_bool) :: flag
    real(c_float) :: single
    real(c_double) :: double
    f = 10
    call ok(my_integers(ctx, -2_c_int8_t, -2_c_int8_t, -2_c_int16_t, -2_c_int16_t, -2, -2, &
                        -2_c_int64_t, -2_c_int64_t, a, b, c, d, e, f, g, h))
    call expect(a == huge(a) .and. c == huge(c) .and. e == huge(e) .and. g == huge(g), "unsigned")
    call expect(b == -1 .and. d == -1 .and. f == 9 .and. h == -1, "signed")
    call ok(my_others(ctx, .false._c_bool, sl_f16_from_float(3.0), 5.0, 7d0, flag, half, single, &
                      double))
    call expect(logical(flag), "bool")
    call expect(sl_f16_to_float(half) == 1.5 .and. single == 2.5 .and. double == 3.5d0, "floats")
  end subroutine

  subroutine element_types()
    logical(c_bool), target :: flags(3) = .true.
    integer(c_int8_t), target :: bytes(3) = -1_c_int8_t
    integer(c_int16_t), target :: shorts(3) = -1_c_int16_t, halves(3)
    integer(c_int32_t), target :: words(3) = -1
    integer(c_int64_t), target :: longs(3) = 4
    real(c_float), target :: singles(3) = 0.25
    real(c_double), target :: total(3) = 0
    real(c_double), parameter :: each = 1 + 254 + 65534 + 4294967294d0 + 8 + 0.75d0
    type(c_ptr) :: b(12)
    integer :: i
    halves = sl_f16_from_float(0.5)
    b = [sl_wrap(ctx, flags), sl_wrap(ctx, bytes, SL_U8), sl_wrap(ctx, bytes), &
         sl_wrap(ctx, shorts, SL_U16), sl_wrap(ctx, shorts), sl_wrap(ctx, words, SL_U32), &
         sl_wrap(ctx, words), sl_wrap(ctx, longs, SL_U64), sl_wrap(ctx, longs), &
         sl_wrap(ctx, halves, SL_F16), sl_wrap(ctx, singles), sl_wrap(ctx, total)]
    call ok(sl_host_overwrite(b(12)))
    total = 1
    call ok(my_arrays(ctx, b(1), b(2), b(3), b(4), b(5), b(6), b(7), b(8), b(9), b(10), b(11), &
                      b(12)))
    call ok(sl_host_write(b(12)))
    call expect(all(total == 1 + each), "buffers")
    do i = 1, size(b)
      call sl_release(b(i))
    end do
    call ok(my_arrays_host(ctx, flags, bytes, bytes, shorts, shorts, words, words, longs, longs, &
                           halves, singles, total, 3))
    call expect(all(total == 1 + 2*each), "arrays")
  end subroutine

  subroutine axis_order()
    integer(c_int32_t), target :: d(0:1, 0:4, 0:2), firsts(2)
    integer(c_int32_t) :: plain(2, 5, 3)
    type(c_ptr) :: whole, rows
    whole = sl_wrap(ctx, d)
    rows = sl_wrap(ctx, firsts)
    call ok(my_places(ctx, whole, rows))
    call ok(sl_host_read(whole))
    call expect(d(1, 4, 0) == 41 .and. d(0, 3, 2) == 230, "reversed axes")
    call expect(my_places(ctx, whole, c_null_ptr) == SL_ERROR_ARGUMENT, "a null buffer")
    call sl_release(rows)
    rows = sl_wrap(ctx, firsts(1:1))
    call expect(my_places(ctx, whole, rows) == SL_ERROR_SHAPE, "a short buffer")
    call sl_release(rows)
    call sl_release(whole)
    call ok(my_places_host(ctx, plain, firsts, W=5, H=3))
    call expect(all(plain == d) .and. all(firsts == [0, 2]), "the plain form")
  end subroutine

  subroutine refusals()
    real(c_float), target :: a(4, 4)
    type(c_ptr) :: empty
    call expect(.not. c_associated(sl_wrap(ctx, a(2:3, :))), "a section with gaps")
    call expect(sl_error(ctx) == "sl_wrap: the array is not contiguous", "its message")
    call expect(.not. c_associated(sl_wrap(ctx, a, SL_F64)), "a wider type")
    call expect(index(sl_error(ctx), "kind") > 0, "its message")
    call expect(sl_host_read(c_null_ptr) == SL_ERROR_ARGUMENT, "reading no buffer")
    empty = sl_wrap(ctx, a(:, 1:0))
    call ok(sl_host_read(empty))
    call sl_release(empty)
  end subroutine

  subroutine records()
    type, bind(C) :: series
      integer(c_int) :: count
      type(c_ptr) :: values
    end type
    real(c_double), target :: values(2) = [1, 3]
    type(series) :: s
    type(c_ptr) :: buffer
    s = series(2, c_loc(values))
    call ok(my_twice(ctx, s))
    buffer = sl_wrap(ctx, values)
    call ok(sl_attach(buffer))
    call ok(my_twice(ctx, s))
    call ok(sl_detach(buffer))
    call sl_release(buffer)
    call expect(all(values == [4, 12]), "a record")
  end subroutine

  subroutine renamed()
    integer(c_int32_t) :: d(5), ends(2)
    call ok(Gain_host(ctx, w=[1, 2], n=30, N_2=20, user_ctx=100, ctx_2=200, c_ptr_2=300, &
                       GAIN_2=400, names_pipe_2=1000, end=ends, W_2=2))
    call expect(all(ends == [2011, 2012]), "arguments' names")
    call ok(gain_2(ctx, d(1)))
    call ok(user_Sl_wrap(ctx, d(2)))
    call ok(c_int32_T_2(ctx, d(3)))
    call ok(transpose_(ctx, d(4)))
    call ok(a_name_that_is_far_longer_than_the_sixty_three_characters_of_fo(ctx, 5, d(5)))
    call expect(all(d == [2, 3, 4, 5, 6]), "functions' names")
  end subroutine
end program
